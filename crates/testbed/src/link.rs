//! A network path that can fail.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::background::{self, Task};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    Cut,
    Frozen,
}

/// How often the link has failed in each way. Counts, so that a connection cannot miss a brief failure.
#[derive(Clone, Copy)]
struct History {
    now: State,
    cuts: u64,
    freezes: u64,
}

#[derive(Clone, Copy)]
struct Route {
    target: u16,
    /// Clients open with an HTTP `CONNECT`.
    is_proxy: bool,
}

/// A TCP relay to a loopback port.
pub struct Link {
    port: u16,
    history: watch::Sender<History>,
    _relay: Task,
}

impl Link {
    pub fn to(target: u16) -> anyhow::Result<Self> {
        Self::start(Route { target, is_proxy: false })
    }

    /// An HTTP proxy whose tunnels all lead to `target`, whatever host is asked for.
    pub fn proxy_to(target: u16) -> anyhow::Result<Self> {
        Self::start(Route { target, is_proxy: true })
    }

    fn start(route: Route) -> anyhow::Result<Self> {
        let (listener, port) = background::listen()?;
        let (history, receiver) = watch::channel(History { now: State::Up, cuts: 0, freezes: 0 });
        Ok(Self { port, history, _relay: background::spawn(accept(listener, route, receiver)) })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes all connections, and new ones at once.
    pub fn cut(&self) {
        self.history.send_modify(|history| *history = History { now: State::Cut, cuts: history.cuts + 1, ..*history });
    }

    /// Leaves all connections, and new ones, open and silent for good, as a lost NAT entry does.
    pub fn freeze(&self) {
        self.history
            .send_modify(|history| *history = History { now: State::Frozen, freezes: history.freezes + 1, ..*history });
    }

    /// Lets new connections through.
    pub fn restore(&self) {
        self.history.send_modify(|history| history.now = State::Up);
    }
}

async fn accept(listener: TcpListener, route: Route, history: watch::Receiver<History>) {
    let mut connections = JoinSet::new();
    loop {
        if let Ok((client, _)) = listener.accept().await {
            connections.spawn(relay(client, route, history.clone()));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(mut client: TcpStream, route: Route, history: watch::Receiver<History>) -> anyhow::Result<()> {
    let start = *history.borrow();
    if start.now == State::Cut {
        return Ok(());
    }
    if route.is_proxy {
        grant_tunnel(&mut client).await?;
    }
    let mut server = TcpStream::connect(("127.0.0.1", route.target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut cuts = history.clone();
    let mut copy = std::pin::pin!(copy_bidirectional(&mut client, &mut server));
    // The borrow lasts for the whole poll, so that nothing is carried once `freeze` has returned.
    let carry = std::future::poll_fn(|context| match history.borrow() {
        link if start.now == State::Frozen || link.freezes > start.freezes => std::task::Poll::Pending,
        _unfrozen => copy.as_mut().poll(context).map(drop),
    });
    tokio::select! {
        biased;
        _ = cuts.wait_for(|link| link.cuts > start.cuts) => {}
        () = carry => {}
    }
    Ok(())
}

async fn grant_tunnel(client: &mut TcpStream) -> anyhow::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    anyhow::ensure!(head.starts_with(b"CONNECT "), "not a request for a tunnel");
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?)
}

#[cfg(test)]
mod tests {
    use std::{
        io::{ErrorKind, Read, Write},
        net::{TcpListener, TcpStream},
    };

    use super::*;

    /// Both ends of a connection that has carried a byte.
    fn connection(link: &Link, listener: &TcpListener) -> (TcpStream, TcpStream) {
        let mut client = TcpStream::connect(("127.0.0.1", link.port())).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        client.write_all(b"a").unwrap();
        server.read_exact(&mut [0]).unwrap();
        (client, server)
    }

    fn linked() -> (Link, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        (Link::to(listener.local_addr().unwrap().port()).unwrap(), listener)
    }

    #[test]
    fn a_cut_closes_old_and_new_connections_until_restored() {
        let (link, listener) = linked();
        let (mut old, _server) = connection(&link, &listener);
        link.cut();
        assert_eq!(old.read(&mut [0]).unwrap(), 0);
        assert_eq!(TcpStream::connect(("127.0.0.1", link.port())).unwrap().read(&mut [0]).unwrap(), 0);
        link.restore();
        connection(&link, &listener);
    }

    #[test]
    fn a_frozen_connection_stays_open_and_silent_after_a_restore() {
        let (link, listener) = linked();
        let (mut client, mut server) = connection(&link, &listener);
        link.freeze();
        link.restore();
        client.write_all(b"lost").unwrap();
        connection(&link, &listener);
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}
