//! A service's life: bind, serve beside the main loop, stop.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, bail, ensure};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::server::HealthReporter;

use crate::{Dialer, Readiness, Role, ServiceOptions, grpc, probes, process, traces};

/// How long the main loop has to wind down after a signal.
const WIND_DOWN: Duration = Duration::from_secs(15);
/// How long calls in progress then have. Streams that never end are cut after it.
const LAST_CALLS: Duration = Duration::from_secs(1);

/// A process's listeners, identity and shutdown token.
#[derive(Debug)]
pub struct Service {
    grpc: TcpListener,
    http: TcpListener,
    advertised: String,
    dialer: Dialer,
    readiness: Readiness,
    shutdown: CancellationToken,
}

impl Service {
    /// Sets up the process (logs, traces, signals, exit on a panic) and binds both listeners.
    pub async fn start(role: Role, options: &ServiceOptions) -> anyhow::Result<Self> {
        options.log.init();
        options.traces.init(role)?;
        probes::describe_build(role);
        process::exit_on_panic();
        Self::bind(role, options, process::shutdown_on_signal()?).await
    }

    /// Binds both listeners and leaves the process as it is, for a service that runs inside another program.
    pub async fn bind(role: Role, options: &ServiceOptions, shutdown: CancellationToken) -> anyhow::Result<Self> {
        let dialer = Dialer::new(&options.tls)?;
        let listen = options.listen.unwrap_or(role.default_listen());
        ensure!(
            listen.ip().is_loopback() || dialer.tls.is_some() || options.insecure,
            "refusing to serve gRPC on {listen} without TLS: give --tls-cert, --tls-key and --tls-ca, or --insecure"
        );
        let http_listen = options.http_listen.unwrap_or(role.default_http_listen());
        let grpc = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen} (--listen)"))?;
        let http = TcpListener::bind(http_listen)
            .await
            .with_context(|| format!("cannot listen on {http_listen} (--http-listen)"))?;
        let advertised = match &options.advertise {
            Some(address) => dialer.channel(address).map(|_| address.clone()).context("--advertise")?,
            None => reachable(grpc.local_addr()?).await.to_string(),
        };
        tracing::info!(
            ?role,
            version = env!("CARGO_PKG_VERSION"),
            grpc = %grpc.local_addr()?,
            http = %http.local_addr()?,
            tls = dialer.tls.is_some(),
            "listening"
        );
        Ok(Self { grpc, http, advertised, dialer, readiness: Readiness::default(), shutdown })
    }

    /// The `HOST:PORT` at which peers reach this process's gRPC.
    pub fn advertised(&self) -> &str {
        &self.advertised
    }

    pub fn http_address(&self) -> std::io::Result<SocketAddr> {
        self.http.local_addr()
    }

    pub fn dialer(&self) -> Dialer {
        self.dialer.clone()
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Cancelled when the process should stop.
    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    /// Serves `grpc`, and `http` beside the probes, for as long as `main_loop` runs.
    ///
    /// `main_loop` should return once the shutdown token is cancelled; both servers stay up while it winds down.
    pub async fn run(
        self,
        grpc: Routes,
        http: axum::Router,
        main_loop: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let Self { shutdown, readiness, .. } = self;
        let close = CancellationToken::new();
        let health = HealthReporter::new();
        tokio::spawn(grpc::report_health(health.clone(), readiness.clone(), shutdown.clone()));

        let mut servers = JoinSet::new();
        servers.spawn(grpc::serve(self.grpc, self.dialer.tls, grpc, health, close.clone()));
        let http = axum::serve(self.http, http.merge(probes::routes(readiness, shutdown.clone())))
            .with_graceful_shutdown(close.clone().cancelled_owned());
        servers.spawn(async { Ok(http.await?) });

        let overdue = async {
            shutdown.cancelled().await;
            tokio::time::sleep(WIND_DOWN).await;
        };
        let outcome = tokio::select! {
            outcome = main_loop => outcome,
            () = overdue => Err(anyhow::anyhow!("did not wind down within {WIND_DOWN:?}")),
            Some(ended) = servers.join_next() => {
                shutdown.cancel();
                ended??;
                bail!("a listener closed");
            }
        };
        shutdown.cancel();
        close.cancel();
        timeout(LAST_CALLS, servers.join_all()).await.ok();
        traces::flush().await;
        outcome
    }
}

/// A wildcard is no address to give to peers. In a Pod, the host's name resolves to the Pod's address.
async fn reachable(bound: SocketAddr) -> SocketAddr {
    if !bound.ip().is_unspecified() {
        return bound;
    }
    let own_address = async {
        let host = tokio::fs::read_to_string("/etc/hostname").await.ok()?;
        let mut addresses = tokio::net::lookup_host((host.trim(), bound.port())).await.ok()?;
        addresses.find(|address| bound.is_ipv6() || address.is_ipv4())
    };
    own_address.await.unwrap_or_else(|| {
        tracing::warn!("this host's name has no address; peers on other hosts need --advertise");
        (std::net::Ipv4Addr::LOCALHOST, bound.port()).into()
    })
}
