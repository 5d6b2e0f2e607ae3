//! The way to a server: its address, a proxy perhaps, and TLS.

use std::{future::ready, io, net::IpAddr, sync::Arc, time::Duration};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::{pki_types::ServerName, sign::CertifiedKey};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tower::{BoxError, ServiceExt, service_fn};

use super::tls::{Trust, handshake_error};
use crate::Error;

const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http1,
    Http2,
}

pub(crate) struct Route {
    /// Scheme, host, port and path prefix, with no slash at the end.
    base: String,
    server: Address,
    /// `None` for plain HTTP.
    tls: Option<(Trust, ServerName<'static>)>,
    proxy: Option<Intercept>,
}

struct Address {
    /// With brackets if it is IPv6.
    host: String,
    port: u16,
}

impl Route {
    /// With no `proxy_url`, the environment's proxy settings hold. Errors do not quote the URLs, which may have
    /// passwords.
    pub(crate) fn new(
        server: &str,
        trust: Trust,
        server_name: Option<&str>,
        proxy_url: Option<&str>,
    ) -> Result<Self, Error> {
        let malformed = || Error::invalid("the server's address is not an http or https URL");
        let server = if server.contains("://") { server.to_owned() } else { format!("https://{server}") };
        let url = url::Url::parse(&server).map_err(|_| malformed())?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(malformed());
        }
        let base = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let uri: Uri = base.parse().map_err(|_| malformed())?;
        let server = Address::of(&uri);
        let tls = match url.scheme() {
            "https" => Some((trust, tls_name(server_name.unwrap_or(server.bare_host()))?)),
            _ => None,
        };
        let proxy = match proxy_url {
            Some(proxy_url) => Some(
                Matcher::builder()
                    .all(proxy_url.trim())
                    .build()
                    .intercept(&uri)
                    .filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h")))
                    .ok_or_else(|| Error::invalid("the proxy's address is not an http, https or socks5 URL"))?,
            ),
            None if server.is_loopback() => None,
            None => Matcher::from_env().intercept(&uri),
        };
        Ok(Self { base, server, tls, proxy })
    }

    pub(crate) fn base(&self) -> &str {
        &self.base
    }

    pub(super) async fn connect(&self, identity: Option<Arc<CertifiedKey>>) -> Result<(Box<dyn Io>, Protocol), Error> {
        self.connect_offering(identity, &["h2", "http/1.1"]).await
    }

    pub(super) async fn connect_offering(
        &self,
        identity: Option<Arc<CertifiedKey>>,
        protocols: &[&str],
    ) -> Result<(Box<dyn Io>, Protocol), Error> {
        let stream = match &self.proxy {
            Some(proxy) => self.tunnel(proxy).await?,
            None => Box::new(self.server.connect("").await?),
        };
        let Some((trust, name)) = &self.tls else { return Ok((stream, Protocol::Http1)) };
        let connector = trust.connector(identity, protocols).await?;
        let stream =
            connector.connect(name.clone(), stream).await.map_err(|error| handshake_error(&self.base, &error))?;
        let protocol =
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") { Protocol::Http2 } else { Protocol::Http1 };
        Ok((Box::new(stream), protocol))
    }

    async fn tunnel(&self, proxy: &Intercept) -> Result<Box<dyn Io>, Error> {
        let address = Address::of(proxy.uri());
        let mut stream: Box<dyn Io> = Box::new(address.connect("the proxy ").await?);
        if proxy.uri().scheme_str() == Some("https") {
            stream = Box::new(self.secure_proxy(&address, stream).await?);
        }

        let refused = format!("the proxy {address} did not connect to {}", self.server);
        let stream = ask_proxy(proxy, stream, self.server.uri()?).await;
        Ok(stream.map_err(|error| Error::network(&refused, &*error))?.into_inner())
    }

    /// As in client-go, the cluster's trust holds for its proxy too.
    async fn secure_proxy(&self, proxy: &Address, stream: Box<dyn Io>) -> Result<impl Io + use<>, Error> {
        let trust = self.tls.as_ref().map_or(&Trust::System, |(trust, _)| trust);
        let connector = trust.connector(None, &["http/1.1"]).await?;
        let handshake = connector.connect(tls_name(proxy.bare_host())?, stream).await;
        handshake.map_err(|error| handshake_error(&format!("the proxy {proxy}"), &error))
    }
}

/// Has the proxy at the other end of `stream` connect it to `server`.
fn ask_proxy(
    proxy: &Intercept,
    stream: Box<dyn Io>,
    server: Uri,
) -> BoxFuture<'static, Result<TokioIo<Box<dyn Io>>, BoxError>> {
    let mut stream = Some(TokioIo::new(stream));
    let connected = service_fn(move |_| ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected))));
    if matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
        let mut tunnel = Tunnel::new(proxy.uri().clone(), connected);
        if let Some(authorization) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        tunnel.oneshot(server).err_into().boxed()
    } else {
        let mut socks = SocksV5::new(proxy.uri().clone(), connected);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        socks.oneshot(server).err_into().boxed()
    }
}

fn tls_name(name: &str) -> Result<ServerName<'static>, Error> {
    ServerName::try_from(name.to_owned()).map_err(|_| Error::invalid(format!("{name:?} is not a valid server name")))
}

impl Address {
    fn of(uri: &Uri) -> Self {
        let default_port = match uri.scheme_str() {
            Some("http") => 80,
            Some("https") => 443,
            _ => 1080,
        };
        Self { host: uri.host().unwrap_or_default().to_owned(), port: uri.port_u16().unwrap_or(default_port) }
    }

    fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.bare_host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    fn uri(&self) -> Result<Uri, Error> {
        format!("http://{self}").parse().map_err(|_| Error::invalid(format!("{self} is not a valid address")))
    }

    async fn connect(&self, role: &str) -> Result<TcpStream, Error> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_keepalive(Some(TCP_KEEPALIVE));
        let stream = connector.oneshot(self.uri()?).await;
        Ok(stream.map_err(|error| Error::network(&format!("cannot connect to {role}{self}"), &error))?.into_inner())
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_addresses() {
        for (server, base, address) in [
            ("https://example.com/", "https://example.com", "example.com:443"),
            ("example.com:6443", "https://example.com:6443", "example.com:6443"),
            ("https://user:hunter2@[::1]:8/k8s/c-1/", "https://[::1]:8/k8s/c-1", "[::1]:8"),
            ("http://127.0.0.1", "http://127.0.0.1", "127.0.0.1:80"),
        ] {
            let route = Route::new(server, Trust::System, None, None).unwrap();
            assert_eq!((route.base(), route.server.to_string().as_str()), (base, address));
        }
    }

    #[test]
    fn bad_addresses_are_not_quoted() {
        for (server, proxy) in
            [("ftp://u:hunter2@a", None), ("https://", None), ("https://a", Some("ftp://u:hunter2@b"))]
        {
            let message = Route::new(server, Trust::System, None, proxy).err().unwrap().to_string();
            assert!(message.contains("is not an http") && !message.contains("hunter2"), "{message}");
        }
    }
}
