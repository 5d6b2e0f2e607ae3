//! Takes ssh through a proxy, which it cannot use by itself, by way of a loopback port.
//!
//! An SSH server speaks first, so the handshakes here read not a byte too many. Those of hyper-util do.

use std::io::{Error, Result as IoResult};
use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{Failure, Result};

const HEAD_BYTES: usize = 8192;

/// Leads to one host and port, until it is dropped.
pub(super) struct Relay {
    pub(super) port: u16,
    /// The host's name among the known hosts.
    pub(super) known_as: String,
    failure: Arc<Mutex<Option<Failure>>>,
    _task: AbortOnDropHandle<()>,
}

struct Route {
    proxy: Intercept,
    host: String,
    port: u16,
}

impl Relay {
    /// `None` if there is no proxy for this host.
    pub(super) async fn open(proxy: &str, no_proxy: &str, host: &str, port: u16) -> Result<Option<Self>> {
        if proxy.is_empty() {
            return Ok(None);
        }
        let unusable = || Failure::invalid("a proxy for SSH must be a socks5 or http URL");
        let server: Uri = format!("http://{host}:{port}").parse().map_err(|_| unusable())?;
        let find = |exempt| Matcher::builder().all(proxy).no(exempt).build().intercept(&server);
        if !find("").is_some_and(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "socks5" | "socks5h"))) {
            return Err(unusable());
        }
        let Some(proxy) = find(no_proxy) else { return Ok(None) };
        let known_as = if port == 22 { bare(host).to_owned() } else { format!("[{}]:{port}", bare(host)) };
        let (listener, failure) = (TcpListener::bind("127.0.0.1:0").await?, Arc::default());
        let route = Route { proxy, host: host.to_owned(), port };
        let port = listener.local_addr()?.port();
        let task = tokio::spawn(route.serve(listener, Arc::clone(&failure)));
        Ok(Some(Self { port, known_as, failure, _task: AbortOnDropHandle::new(task) }))
    }

    /// All that ssh can tell is that a connection was closed.
    pub(super) fn failure(self) -> Option<Failure> {
        self.failure.lock().take()
    }
}

impl Route {
    async fn serve(self, listener: TcpListener, failure: Arc<Mutex<Option<Failure>>>) {
        let mut connections = JoinSet::new();
        while let Ok((mut near, _)) = listener.accept().await {
            match self.connect().await {
                Ok(mut far) => drop(connections.spawn(async move { copy_bidirectional(&mut near, &mut far).await })),
                Err(error) => *failure.lock() = Some(Failure::outage(format!("the proxy did not connect: {error}"))),
            }
        }
    }

    async fn connect(&self) -> IoResult<TcpStream> {
        let (uri, is_http) = (self.proxy.uri(), self.proxy.uri().scheme_str() == Some("http"));
        let port = uri.port_u16().unwrap_or(if is_http { 80 } else { 1080 });
        let mut stream = TcpStream::connect((bare(uri.host().unwrap_or_default()), port)).await?;
        stream.set_nodelay(true)?;
        if is_http { self.ask_http(&mut stream).await } else { self.ask_socks(&mut stream).await }.and(Ok(stream))
    }

    async fn ask_http(&self, stream: &mut TcpStream) -> IoResult<()> {
        let login = self.proxy.basic_auth().and_then(|login| login.to_str().ok());
        let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
        let server = format!("{}:{}", self.host, self.port);
        stream.write_all(format!("CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n{login}\r\n").as_bytes()).await?;
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|code| code.parse::<u16>().ok()) {
            Some(200..300) => Ok(()),
            code => Err(Error::other(format!("HTTP status {}", code.unwrap_or_default()))),
        }
    }

    /// RFC 1928 and RFC 1929.
    async fn ask_socks(&self, stream: &mut TcpStream) -> IoResult<()> {
        let counted = |text: &str| {
            let length = u8::try_from(text.len()).map_err(|_| Error::other("a name is too long for SOCKS"))?;
            IoResult::Ok([&[length], text.as_bytes()].concat())
        };
        let mut exchange = async |message: &[&[u8]]| {
            stream.write_all(&message.concat()).await?;
            IoResult::Ok(stream.read_u16().await?.to_be_bytes()[1])
        };
        let login = self.proxy.raw_auth();
        let admitted =
            match (exchange(&[if login.is_some() { b"\x05\x02\0\x02" } else { b"\x05\x01\0" }]).await?, login) {
                (2, Some((user, password))) => exchange(&[&[1], &counted(user)?, &counted(password)?]).await? == 0,
                (method, _) => method == 0,
            };
        if !admitted {
            return Err(Error::other("its login is missing or refused"));
        }
        let reply = exchange(&[&[5, 1, 0, 3], &counted(bare(&self.host))?, &self.port.to_be_bytes()]).await?;
        if reply != 0 {
            return Err(Error::other(format!("SOCKS reply {reply}")));
        }
        let address_bytes = match stream.read_u16().await? {
            1 => 4,
            4 => 16,
            _ => stream.read_u8().await?,
        };
        stream.read_exact(&mut vec![0; usize::from(address_bytes) + 2]).await.map(drop)
    }
}

/// An IPv6 address without its brackets.
fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}
