//! `POST /api/webhook`. An event only makes shards look at a repository sooner; nothing in it is believed.

mod bulletin;
mod payload;
mod provider;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use argosy_coordination::clock;
use argosy_kubernetes::control::{Config, Secrets, watch_secrets};
use argosy_kubernetes::{Client, Selector};
use argosy_model::repository::locate;
use argosy_proto::coordinator::RepositoryEvent;
use argosy_proto::coordinator::coordinator_client::CoordinatorClient;
use argosy_service::{Backoff, Dialer};
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::bulletin::Bulletin;
use self::provider::Provider;
use crate::coordinator::Coordinator;
use crate::metrics::COUNTERS;

const SECRET: &str = "argocd-secret";
/// Providers give up after as long.
const DEADLINE: Duration = Duration::from_secs(10);
/// For all bodies that are being read, and so the most that `webhook.maxPayloadSizeMB` can allow.
const MEMORY_BYTES: usize = 256 << 20;
/// Events that a standby is passing on at a time.
const ERRANDS: usize = 256;
const LEADER_TIMEOUT: Duration = Duration::from_secs(3);

type Answer = (StatusCode, String);

pub(crate) struct Webhooks {
    coordinator: Arc<Coordinator>,
    dialer: Dialer,
    rules: SetOnce<Rules>,
    memory: Arc<Semaphore>,
    errands: Arc<Semaphore>,
}

struct Rules {
    config: watch::Receiver<Arc<Config>>,
    secret: watch::Receiver<Secrets>,
    /// Those that a value can refer to, as `$NAME:KEY`.
    referable: watch::Receiver<Secrets>,
}

impl Rules {
    fn secret(&self, key: &str) -> String {
        let find = |secrets: &watch::Receiver<Secrets>, name: &str, key: &str| {
            Some(secrets.borrow().as_ref()?.get(name)?.data.get(key)?.trim().to_owned())
        };
        let value = find(&self.secret, SECRET, key).unwrap_or_default();
        let referred = value.strip_prefix('$').and_then(|reference| match reference.split_once(':') {
            Some((name, key)) => find(&self.referable, name, key),
            None => find(&self.secret, SECRET, reference),
        });
        referred.unwrap_or(value)
    }
}

impl Webhooks {
    pub(crate) fn new(coordinator: Arc<Coordinator>, dialer: Dialer) -> Arc<Self> {
        let (memory, errands) = (Semaphore::new(MEMORY_BYTES).into(), Semaphore::new(ERRANDS).into());
        Arc::new(Self { coordinator, dialer, rules: SetOnce::new(), memory, errands })
    }

    /// No webhook is accepted before this has listed the Secrets.
    pub(crate) async fn follow(
        self: Arc<Self>,
        client: Client,
        config: watch::Receiver<Arc<Config>>,
        stop: CancellationToken,
    ) {
        let namespace = config.borrow().namespace.clone();
        let [mut secret, mut referable] =
            [Selector::fields(format!("metadata.name={SECRET}")), Selector::labels("app.kubernetes.io/part-of=argocd")]
                .map(|selector| watch_secrets(&client, &namespace, selector, stop.clone()));
        for secrets in [&mut secret, &mut referable] {
            if secrets.wait_for(Option::is_some).await.is_err() {
                return;
            }
        }
        self.rules.set(Rules { config, secret, referable }).ok();
    }

    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/api/webhook", post(answer)).with_state(self.clone())
    }

    async fn receive(self: Arc<Self>, headers: HeaderMap, body: Body) -> Result<Option<RepositoryEvent>, Answer> {
        let (provider, name) = Provider::of(&headers)
            .ok_or((StatusCode::BAD_REQUEST, "no header names an event of a known provider".into()))?;
        let mebibytes = self.rules.wait().await.config.borrow().settings.webhook_mib;
        let (body, memory) = self.read(body, usize::from(mebibytes).min(MEMORY_BYTES >> 20)).await?;
        let name = name.to_owned();
        let check = move || {
            let _memory = memory;
            if !self.rules.get().is_some_and(|rules| provider.verify(&headers, &body, |key| rules.secret(key))) {
                return Err((StatusCode::UNAUTHORIZED, format!("the webhook does not match the secret in {SECRET}")));
            }
            payload::read(provider, &name, &body).map_err(|why| (StatusCode::BAD_REQUEST, why.into()))
        };
        spawn_blocking(check).await.map_err(|_| busy())?
    }

    async fn read(&self, body: Body, mebibytes: usize) -> Result<(Vec<u8>, OwnedSemaphorePermit), Answer> {
        let check_size = |size: u64| {
            let why = || format!("the body is larger than {mebibytes} MiB (webhook.maxPayloadSizeMB)");
            (size <= (mebibytes as u64) << 20).then_some(()).ok_or_else(|| (StatusCode::PAYLOAD_TOO_LARGE, why()))
        };
        let reserve = |size: usize| self.memory.clone().try_acquire_many_owned(size as u32).map_err(|_| busy());
        check_size(body.size_hint().lower())?;
        let (mut bytes, mut memory, mut chunks) = (Vec::new(), reserve(0)?, body.into_data_stream());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body was cut short".into()))?;
            check_size((bytes.len() + chunk.len()) as u64)?;
            memory.merge(reserve(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, memory))
    }

    /// A standby keeps the event too, since it may be the next leader.
    fn publish(self: Arc<Self>, event: RepositoryEvent) -> Result<(), Answer> {
        self.coordinator.bulletin.post(event.clone(), Duration::ZERO);
        let (errand, received) = (self.errands.clone().try_acquire_owned().map_err(|_| busy())?, Instant::now());
        tokio::spawn(timeout(bulletin::LIFETIME, async move {
            let _errand = errand;
            let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_millis(500));
            while self.tell_leader(&event, received).await.is_err() {
                backoff.wait().await;
            }
        }));
        Ok(())
    }

    async fn tell_leader(&self, event: &RepositoryEvent, received: Instant) -> anyhow::Result<()> {
        let address = {
            let leader = &self.coordinator.state.lock().leader;
            if leader.is_leading(clock::now()) {
                return Ok(());
            }
            leader.lease().filter(|lease| lease.holder.is_some()).context("nobody leads")?.address.clone()
        };
        let mut client = CoordinatorClient::new(self.dialer.traced_channel(&address)?);
        timeout(LEADER_TIMEOUT, client.announce(bulletin::announcement(event, received))).await??;
        Ok(())
    }
}

async fn answer(State(webhooks): State<Arc<Webhooks>>, headers: HeaderMap, body: Body) -> Answer {
    let outcome = async {
        let received = timeout(DEADLINE, webhooks.clone().receive(headers, body)).await.map_err(|_| busy())?;
        let Some(event) = received? else { return Ok("ignored") };
        tracing::info!(repository = ?locate(&event.urls[0]), kind = ?event.kind(), "received a webhook");
        webhooks.publish(event).map(|()| "accepted")
    };
    let (status, text) = outcome.await.map_or_else(|refusal| refusal, |text| (StatusCode::OK, text.into()));
    COUNTERS.webhooks.with_label_values(&[status.as_str()]).inc();
    (status, text + "\n")
}

fn busy() -> Answer {
    (StatusCode::SERVICE_UNAVAILABLE, "the webhook could not be handled in time; send it again".into())
}
