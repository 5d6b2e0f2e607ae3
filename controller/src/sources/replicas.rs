//! Calls to the repo-servers: which replica, with what deadline, and what to do when one fails.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use argosy_model::repository::normalize_url;
use argosy_proto::repo::render_response::Part;
use argosy_proto::repo::repo_server_client::RepoServerClient;
use argosy_proto::repo::{
    BrowseRequest, BrowseResponse, Failure, Found, RenderRequest, RenderResponse, Repository, ResolveRequest,
    ResolveResponse, Summary, browse_response,
};
use argosy_service::{Backoff, Dialer, TracedChannel};
use bytes::Bytes;
use futures::future::{BoxFuture, join_all};
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use tokio::net::lookup_host;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tonic::{Code, Status};

use super::SourceError;
use super::weak_map::WeakMap;

/// Both are above the repo-server's own limits, whose messages say more.
const RESOLVE_DEADLINE: Duration = Duration::from_secs(120);
const RENDER_DEADLINE: Duration = Duration::from_secs(600);
const RENDERS_PER_REPOSITORY: usize = 16;
const LOOKUP_INTERVAL: Duration = Duration::from_secs(10);
const LOOKUP_DEADLINE: Duration = Duration::from_secs(5);
/// A replica that failed is tried last for this long.
const PENALTY: Duration = Duration::from_secs(10);
/// Services start in any order, so a new shard's calls wait this long for the first repo-server.
const START_UP: Duration = Duration::from_secs(10);

pub(super) enum Reply {
    /// The text is empty if the caller has that digest.
    Manifests(Summary, Bytes),
    CapabilitiesNeeded,
    ChartRepositoriesNeeded(Vec<String>),
    Failed(Failure),
}

/// The repo-servers, taken as one.
pub(super) trait RepoServers: Send + Sync {
    fn resolve(&self, request: ResolveRequest) -> BoxFuture<'_, Result<ResolveResponse, SourceError>>;
    fn render(&self, request: RenderRequest) -> BoxFuture<'_, Result<Reply, SourceError>>;
    fn browse(&self, request: BrowseRequest) -> BoxFuture<'_, Result<Vec<Found>, SourceError>>;
}

pub(super) struct Replicas {
    names: Vec<String>,
    dialer: Dialer,
    directory: tokio::sync::Mutex<Directory>,
    /// By normalised URL.
    render_permits: WeakMap<String, Semaphore>,
    started: Instant,
    ever_reached: AtomicBool,
}

#[derive(Default)]
struct Directory {
    looked_up: Option<Instant>,
    addresses: HashMap<String, Vec<SocketAddr>>,
    replicas: Vec<Arc<Replica>>,
}

struct Replica {
    address: SocketAddr,
    client: RepoServerClient<TracedChannel>,
    /// Set until it answers again.
    failed_at: Mutex<Option<Instant>>,
}

impl RepoServers for Replicas {
    fn browse(&self, request: BrowseRequest) -> BoxFuture<'_, Result<Vec<Found>, SourceError>> {
        Box::pin(async move {
            let (url, request) = (url_of(request.repository.as_ref()), &request);
            let receive = |mut client: RepoServerClient<TracedChannel>| async move {
                gather_found(client.browse(request.clone()).await?.into_inner()).await
            };
            self.call(&url, RENDER_DEADLINE, receive).await?
        })
    }

    fn resolve(&self, request: ResolveRequest) -> BoxFuture<'_, Result<ResolveResponse, SourceError>> {
        Box::pin(async move {
            let (url, request) = (url_of(request.repository.as_ref()), &request);
            self.call(&url, RESOLVE_DEADLINE, |mut client| async move {
                Ok(client.resolve(request.clone()).await?.into_inner())
            })
            .await
        })
    }

    fn render(&self, request: RenderRequest) -> BoxFuture<'_, Result<Reply, SourceError>> {
        Box::pin(async move {
            let url = url_of(request.repository.as_ref());
            let permits =
                self.render_permits.get_or_insert(url.clone(), || Semaphore::new(RENDERS_PER_REPOSITORY).into());
            let _permit = permits.acquire().await;
            self.call(&url, RENDER_DEADLINE, |client| receive_render(client, request.clone())).await
        })
    }
}

impl Replicas {
    pub(super) fn new(names: Vec<String>, dialer: Dialer) -> Self {
        Self {
            names,
            dialer,
            directory: Default::default(),
            render_permits: WeakMap::default(),
            started: Instant::now(),
            ever_reached: AtomicBool::new(false),
        }
    }

    /// Makes a call on the repository's replica, or on the next that works.
    async fn call<T, Call: Future<Output = Result<T, Status>>>(
        &self,
        url: &str,
        deadline: Duration,
        call: impl Fn(RepoServerClient<TracedChannel>) -> Call,
    ) -> Result<T, SourceError> {
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
        loop {
            for replica in self.candidates(url).await {
                // A dead replica fails its pings long before this, so the repository is to blame and no other would do better.
                let outcome = timeout(deadline, call(replica.client.clone())).await.map_err(|_| {
                    SourceError::away(format!("the repo-server gave no answer within {} s", deadline.as_secs()))
                })?;
                match outcome {
                    Ok(reply) => {
                        replica.answered();
                        self.ever_reached.store(true, Ordering::Relaxed);
                        return Ok(reply);
                    }
                    Err(status) if matches!(status.code(), Code::InvalidArgument | Code::OutOfRange) => {
                        return Err(SourceError::permanent(format!("the repo-server refused: {}", status.message())));
                    }
                    Err(status) => replica.failed(&status),
                }
            }
            if self.ever_reached.load(Ordering::Relaxed) || self.started.elapsed() > START_UP {
                return Err(SourceError::away(format!("no repo-server can be reached at {}", self.names.join(", "))));
            }
            backoff.wait().await;
        }
    }

    /// All replicas in the order to try them. Every shard ranks them alike, so a repository is mirrored once,
    /// and a replica that comes or goes moves only its own share.
    async fn candidates(&self, url: &str) -> Vec<Arc<Replica>> {
        let mut directory = self.directory.lock().await;
        let interval = if directory.replicas.is_empty() { LOOKUP_INTERVAL / 10 } else { LOOKUP_INTERVAL };
        if directory.looked_up.is_none_or(|time| time.elapsed() > interval) {
            self.look_up(&mut directory).await;
        }
        let mut replicas = directory.replicas.clone();
        replicas.sort_by_cached_key(|replica| {
            (replica.is_penalised(), *blake3::hash(format!("{} {url}", replica.address).as_bytes()).as_bytes())
        });
        replicas
    }

    async fn look_up(&self, directory: &mut Directory) {
        let lookups =
            join_all(self.names.iter().map(|name| timeout(LOOKUP_DEADLINE, lookup_host(name.as_str())))).await;
        for (name, lookup) in self.names.iter().zip(lookups) {
            // When DNS fails, the last addresses stand.
            if let Ok(Ok(addresses)) = lookup {
                directory.addresses.insert(name.clone(), addresses.collect());
            }
        }
        let addresses: BTreeSet<SocketAddr> = directory.addresses.values().flatten().copied().collect();
        let known = std::mem::take(&mut directory.replicas);
        directory.replicas = (addresses.into_iter())
            .filter_map(|address| {
                known.iter().find(|each| each.address == address).cloned().or_else(|| self.dial(address))
            })
            .collect();
        directory.looked_up = Some(Instant::now());
    }

    fn dial(&self, address: SocketAddr) -> Option<Arc<Replica>> {
        let client = RepoServerClient::new(self.dialer.traced_channel(&address.to_string()).ok()?);
        Some(Arc::new(Replica { address, client, failed_at: Mutex::default() }))
    }
}

impl Replica {
    fn is_penalised(&self) -> bool {
        self.failed_at.lock().is_some_and(|time| time.elapsed() < PENALTY)
    }

    fn failed(&self, status: &Status) {
        if self.failed_at.lock().replace(Instant::now()).is_none() {
            tracing::warn!(replica = %self.address, error = %status, "a repo-server is away");
        }
    }

    fn answered(&self) {
        if self.failed_at.lock().take().is_some() {
            tracing::info!(replica = %self.address, "a repo-server is back");
        }
    }
}

fn url_of(repository: Option<&Repository>) -> String {
    repository.map(|repository| normalize_url(&repository.url)).unwrap_or_default()
}

async fn receive_render(mut client: RepoServerClient<TracedChannel>, request: RenderRequest) -> Result<Reply, Status> {
    gather_render(client.render(request).await?.into_inner()).await
}

pub(super) async fn gather_found(
    stream: impl Stream<Item = Result<BrowseResponse, Status>>,
) -> Result<Result<Vec<Found>, SourceError>, Status> {
    let (mut stream, mut all) = (pin!(stream), Vec::new());
    while let Some(response) = stream.try_next().await? {
        match response.part.ok_or_else(|| Status::unimplemented("a reply of an unknown kind"))? {
            browse_response::Part::Found(found) => all.push(found),
            browse_response::Part::Failure(failure) => return Ok(Err(failure.into())),
        }
    }
    Ok(Ok(all))
}

pub(super) async fn gather_render(stream: impl Stream<Item = Result<RenderResponse, Status>>) -> Result<Reply, Status> {
    let (mut stream, mut reply, mut chunks) = (pin!(stream), None, Vec::new());
    while let Some(message) = stream.try_next().await? {
        match message.part {
            Some(Part::Failure(failure)) => reply = Some(Reply::Failed(failure)),
            Some(Part::CapabilitiesNeeded(_)) => reply = Some(Reply::CapabilitiesNeeded),
            Some(Part::ChartRepositoriesNeeded(needed)) => reply = Some(Reply::ChartRepositoriesNeeded(needed.names)),
            Some(Part::Summary(summary)) => reply = Some(Reply::Manifests(summary, Bytes::new())),
            Some(Part::Chunk(chunk)) => chunks.push(chunk),
            None => {}
        }
    }
    if let Some(Reply::Manifests(_, text)) = &mut reply {
        // A copy of the exact size, which keeps none of the connection's buffers alive.
        *text = chunks.concat().into();
    }
    reply.ok_or_else(|| Status::internal("the stream ended with no reply"))
}
