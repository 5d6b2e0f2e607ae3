//! Channels to other services.

use std::{io, sync::Arc, time::Duration};

use anyhow::Context;
use http::uri::Authority;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};

use crate::{
    TlsOptions,
    grpc::{CONNECTION_WINDOW, PING_INTERVAL, PING_TIMEOUT, STREAM_WINDOW},
    tls::Tls,
    traces::Traced,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub type TracedChannel = Traced<Channel>;

/// Makes gRPC channels with this process's TLS identity. The default one speaks plain text.
#[derive(Clone, Debug, Default)]
pub struct Dialer {
    pub(crate) tls: Option<Arc<Tls>>,
}

impl Dialer {
    pub fn new(options: &TlsOptions) -> anyhow::Result<Self> {
        Ok(Self { tls: options.load()? })
    }

    /// As [`Self::channel`], and each call carries on the trace within which it is made.
    pub fn traced_channel(&self, address: &str) -> anyhow::Result<TracedChannel> {
        self.channel(address).map(Traced::client)
    }

    /// A channel to `HOST:PORT` that connects on first use, and again whenever its connection is lost.
    pub fn channel(&self, address: &str) -> anyhow::Result<Channel> {
        let authority = address
            .parse::<Authority>()
            .ok()
            .filter(|authority| authority.port().is_some())
            .with_context(|| format!("{address:?} is not HOST:PORT"))?;
        let endpoint = Endpoint::from_shared(format!("http://{authority}"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let Some(tls) = self.tls.clone() else { return Ok(endpoint.connect_lazy()) };
        Ok(endpoint.connect_with_connector_lazy(tower::service_fn(move |_| {
            let (tls, authority) = (tls.clone(), authority.clone());
            async move {
                let stream = TcpStream::connect(authority.as_str()).await?;
                stream.set_nodelay(true)?;
                io::Result::Ok(TokioIo::new(tls.connect(stream).await?))
            }
        })))
    }
}
