//! Loopback ports for child processes to listen on.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::Context;
use tokio::net::TcpSocket;

/// Below the ports that systems hand out on their own, so that no outgoing connection takes one.
const CANDIDATES: Range<u32> = 11_000..16_000;

/// A TCP port that no other testbed, in this process or another, gets until this is dropped. Displays as
/// `127.0.0.1:PORT`.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: it is exclusive, and the system frees it when we die.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> anyhow::Result<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let count = CANDIDATES.end - CANDIDATES.start;
        let start = std::process::id() % count * 97;
        CANDIDATES
            .map(|_| CANDIDATES.start + (start + NEXT.fetch_add(1, Ordering::Relaxed)) % count)
            .find_map(|number| Self::claim(number.try_into().ok()?))
            .with_context(|| format!("no loopback port in {CANDIDATES:?} is free"))
    }

    fn claim(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address).ok()?;
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind(address).ok()?;
        Some(Self { address, _lock: lock })
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_reserved_port_can_be_listened_on_but_not_claimed_again() {
        let port = Port::reserve().unwrap();
        assert!(Port::claim(port.number()).is_none());
        TcpListener::bind(port.to_string()).unwrap();
    }

    #[test]
    fn a_port_that_is_listened_on_is_passed_over() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        assert!(Port::claim(listener.local_addr().unwrap().port()).is_none());
    }
}
