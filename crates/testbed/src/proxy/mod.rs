//! Many clusters from one API server: TLS endpoints that count what passes, and fail on demand.

mod exchange;
mod scope;
mod tally;

use std::{convert::Infallible, fs, path::Path, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::sleep,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

pub use self::tally::{Caller, Traffic, WatchPeaks};
use self::{
    scope::Kinds,
    tally::{CallerTally, Tally},
};
use crate::{
    Client, User,
    background::{self, Task},
    credentials::Authority,
};

/// As kube-apiserver allows.
const STREAMS: u32 = 100;
/// Whose token the endpoints demand.
const USER: User = User::Product(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// New requests get 429, with `Retry-After`.
    Throttle,
    /// Open and new connections are reset.
    Reset,
    /// Open and new connections carry nothing.
    Silence,
}

#[derive(Clone)]
pub struct Proxy(Arc<Upstream>);

struct Upstream {
    kube: kube::Client,
    kinds: Kinds,
    tls: TlsAcceptor,
    ca_data: String,
    authorization: String,
    callers: Mutex<Vec<Arc<CallerTally>>>,
}

/// One cluster. It listens until it is dropped.
pub struct Endpoint {
    site: Arc<Site>,
    _listener: Task,
}

struct Site {
    upstream: Arc<Upstream>,
    port: u16,
    namespace: Option<String>,
    fault: watch::Sender<Option<Fault>>,
    latency: Mutex<Duration>,
    tally: Tally,
}

impl Proxy {
    /// Requests are passed on with the rights of `upstream`.
    pub fn new(upstream: &Client) -> anyhow::Result<Self> {
        let authority = Authority::new()?;
        let identity = authority.server()?;
        #[expect(deprecated, reason = "ring is the workspace's provider")]
        let mut provider = ring::default_provider();
        // An API server takes this one. Given a choice, the library makes every client use P-384, which is far slower.
        provider.kx_groups = vec![ring::kx_group::X25519];
        let mut tls = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?],
                PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?,
            )?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self(Arc::new(Upstream {
            kube: upstream.kube.clone(),
            kinds: Kinds::default(),
            tls: Arc::new(tls).into(),
            ca_data: BASE64_STANDARD.encode(authority.certificate()),
            authorization: format!("Bearer {}", USER.token()),
            callers: Mutex::default(),
        })))
    }

    /// A cluster whose only namespace is `namespace`, or with none, the whole API server.
    pub fn endpoint(&self, namespace: Option<&str>) -> anyhow::Result<Endpoint> {
        let (listener, port) = background::listen()?;
        let site = Arc::new(Site {
            upstream: self.0.clone(),
            port,
            namespace: namespace.map(String::from),
            fault: watch::Sender::new(None),
            latency: Mutex::default(),
            tally: Tally::default(),
        });
        Ok(Endpoint { _listener: background::spawn(accept(listener, site.clone())), site })
    }

    /// The open connections, and those that have closed since the last call, each with its requests since then.
    pub fn take_callers(&self) -> Vec<Caller> {
        let mut callers = Vec::new();
        self.0.callers.lock().retain(|tally| {
            let is_open = Arc::strong_count(tally) > 1;
            callers.push(tally.take());
            is_open
        });
        callers
    }
}

impl Endpoint {
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.site.port)
    }

    /// The `config` of its cluster Secret.
    pub fn config(&self) -> Value {
        json!({"bearerToken": USER.token(), "tlsClientConfig": {"caData": self.site.upstream.ca_data}})
    }

    /// `namespace` is that of the kubeconfig's context.
    pub fn write_kubeconfig(&self, file: &Path, namespace: &str) -> anyhow::Result<()> {
        let cluster = json!({"server": self.url(), "certificate-authority-data": self.site.upstream.ca_data});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": namespace}}],
            "clusters": [{"name": "proxy", "cluster": cluster}],
            "users": [{"name": "proxy", "user": {"token": USER.token()}}],
        });
        Ok(fs::write(file, serde_saphyr::to_string(&kubeconfig)?)?)
    }

    pub fn set_fault(&self, fault: Option<Fault>) {
        self.site.fault.send_replace(fault);
    }

    /// The time of a round trip. A request waits for one, and a new connection for two.
    pub fn set_latency(&self, latency: Duration) {
        *self.site.latency.lock() = latency;
    }

    pub fn traffic(&self) -> Traffic {
        self.site.tally.traffic()
    }

    pub fn watch_peaks(&self) -> WatchPeaks {
        self.site.tally.peaks()
    }
}

impl Site {
    async fn travel(&self, round_trips: u32) {
        let latency = *self.latency.lock();
        if !latency.is_zero() {
            sleep(latency * round_trips).await;
        }
    }
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(carry(client, site.clone()))),
            // Out of descriptors, most likely.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// A connection makes progress only while it is polled, so silence is not polling it.
async fn carry(client: TcpStream, site: Arc<Site>) -> anyhow::Result<()> {
    client.set_nodelay(true)?;
    client.set_zero_linger()?;
    let mut faults = site.fault.subscribe();
    let mut serving = Box::pin(serve(client, site));
    loop {
        let fault = *faults.borrow_and_update();
        if fault == Some(Fault::Reset) {
            return Ok(());
        }
        tokio::select! {
            biased;
            changed = faults.changed() => changed?,
            ended = &mut serving, if fault != Some(Fault::Silence) => return ended,
        }
    }
}

async fn serve(client: TcpStream, site: Arc<Site>) -> anyhow::Result<()> {
    let caller = Arc::new(CallerTally::new(client.peer_addr()?.port(), site.port));
    site.upstream.callers.lock().push(caller.clone());
    site.travel(2).await;
    let stream = site.upstream.tls.accept(client).await?;
    let service = service_fn(move |request| {
        let (site, caller) = (site.clone(), caller.clone());
        async move { Ok::<_, Infallible>(exchange::answer(site, caller, request).await) }
    });
    let mut server = Builder::new(TokioExecutor::new());
    server.http2().max_concurrent_streams(STREAMS);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(anyhow::Error::from_boxed)
}
