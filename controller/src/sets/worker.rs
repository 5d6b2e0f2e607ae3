//! The life of one set on its shard: waits for a reason, runs the generators that are due, generates, and reconciles.

use std::sync::Arc;
use std::time::Duration;

use argosy_generators::set::ApplicationSet;
use argosy_generators::{Fault, Generation, Query, Stage, Surroundings, generate};
use argosy_kubernetes::control::{AppHeader, Config, set_resource};
use argosy_service::Backoff;
use bytes::Bytes;
use futures::future::OptionFuture;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::memory::{Memory, Run};
use super::metrics;
use super::outside::Round;
use super::pass::{REFRESH, Reconciler, Retry};
use super::plan::Desired;
use super::plan::status::Reason;
use super::writer::Writer;
use crate::pen::Pen;
use crate::shard::Shard;
use crate::sources::RepositoryEvent;

/// Changes of Applications are gathered for this long, and longer in a large set, whose status is costly to write.
const PAUSE: Duration = Duration::from_millis(100);
const PAUSE_PER_APPLICATION: Duration = Duration::from_millis(1);

struct Worker<'a> {
    shard: &'a Arc<Shard>,
    reconciler: Reconciler<'a>,
    memory: Memory,
    round: Option<AbortOnDropHandle<Vec<Run>>>,
    /// Something that generating reads has changed.
    is_outdated: bool,
    /// The refresh annotation has been acted on, and is yet to be removed.
    is_refreshing: bool,
    uses_clusters: bool,
    next_pass: Option<Instant>,
    rested: Instant,
    soon: Backoff,
    later: Backoff,
}

pub(super) async fn run(
    shard: Arc<Shard>,
    header: AppHeader,
    mut updates: watch::Receiver<Option<Bytes>>,
    pen: Arc<Pen>,
) {
    let work = async {
        let writer = Writer { shard: &shard, pen: &pen, family: shard.sets.families.adopt(&header), set: &header.key };
        let set = first_sight(&shard, &header, &mut updates).await;
        let config = shard.config.borrow().clone();
        let worker = Worker {
            shard: &shard,
            reconciler: Reconciler::new(writer, set, config),
            memory: Memory::default(),
            round: None,
            is_outdated: true,
            is_refreshing: false,
            uses_clusters: false,
            next_pass: None,
            rested: Instant::now(),
            soon: Backoff::new(Duration::from_millis(50), Duration::from_secs(5)),
            later: Backoff::new(Duration::from_secs(2), Duration::from_secs(180)),
        };
        worker.work(updates).await;
    };
    tokio::select! {
        () = pen.laid_down() => {}
        () = work.instrument(tracing::info_span!("set", set = %header.key)) => {}
    }
}

async fn first_sight(
    shard: &Shard,
    header: &AppHeader,
    updates: &mut watch::Receiver<Option<Bytes>>,
) -> ApplicationSet {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
    loop {
        let mut raw = updates.borrow_and_update().clone();
        if raw.is_none() {
            raw =
                shard.control.get(&set_resource(), Some(&header.key.namespace), &header.key.name).await.ok().flatten();
        }
        match raw.and_then(|raw| ApplicationSet::parse(&raw).ok()).filter(|set| set.metadata.uid == header.uid) {
            Some(set) => return set,
            None => backoff.wait().await,
        }
    }
}

impl Worker<'_> {
    async fn work(mut self, mut updates: watch::Receiver<Option<Bytes>>) {
        let (mut config, mut webhooks) = (self.shard.config.clone(), self.shard.sources.events());
        let mut referents = self.shard.sets.referents.changes.subscribe();
        let children = self.reconciler.writer.family.changed.clone();
        loop {
            self.act().await;
            let due = self.memory.next_due().filter(|_| self.round.is_none());
            tokio::select! {
                Ok(()) = updates.changed() => {
                    let raw = updates.borrow_and_update().clone();
                    if raw.is_some_and(|raw| self.reconciler.absorb(&raw)) {
                        self.pass_at(self.rested);
                    }
                }
                Ok(()) = config.changed() => self.reconfigure(config.borrow_and_update().clone()),
                Ok(()) = referents.changed() => self.check_dependencies(),
                event = webhooks.recv() => self.hear(event),
                () = children.notified() => self.pass_at(self.rested),
                Some(runs) = OptionFuture::from(self.round.as_mut()) => self.finish_round(runs.unwrap_or_default()),
                Some(()) = OptionFuture::from(due.into_iter().chain(self.next_pass).min().map(sleep_until)) => {}
            }
        }
    }

    async fn act(&mut self) {
        let wants_refresh = self.reconciler.set.metadata.annotations.contains_key(REFRESH);
        if wants_refresh && !self.is_refreshing {
            self.memory.renew(|_| true);
            self.is_outdated = true;
        }
        self.is_refreshing = wants_refresh;
        if std::mem::take(&mut self.is_outdated) | self.reconciler.needs_generating() {
            self.generate().await;
        }
        self.start_round();
        if self.next_pass.take_if(|at| *at <= Instant::now()).is_some() {
            self.pass().await;
        }
    }

    async fn generate(&mut self) {
        let _turn = self.shard.sets.generating.acquire().await;
        let (config, answers) = (self.reconciler.config.clone(), self.memory.answers().clone());
        let spec = self.reconciler.spec_to_generate();
        let work = tokio::task::spawn_blocking(move || {
            let spec = spec?;
            let world =
                Surroundings { settings: &config.settings.sets, clusters: Some(&config.clusters), answers: &answers };
            let Generation { outcome, asked, uses_clusters } = generate(&spec, &world);
            let strategy =
                if config.settings.sets.progressive_syncs { spec.strategy.clone() } else { Default::default() };
            Some((
                outcome.map(|outcome| outcome.map(|generated| Desired::new(generated, &strategy))),
                asked,
                uses_clusters,
            ))
        });
        let (outcome, asked, uses_clusters) = work.await.ok().flatten().unwrap_or_default();
        self.memory.ask(asked, matches!(outcome, Some(Ok(_))));
        self.uses_clusters = uses_clusters;
        let problem = |Fault { stage, message }| {
            if stage == Stage::Template { Reason::Template } else { Reason::Parameters }.because(message)
        };
        self.reconciler.generated(outcome.map(|outcome| outcome.map_err(problem)));
        self.pass_at(Instant::now());
    }

    /// A task of its own, so that a long pass does not let its requests time out.
    fn start_round(&mut self) {
        if self.round.is_some() || self.memory.next_due().is_none_or(|due| due > Instant::now()) {
            return;
        }
        let (queries, config) = (self.memory.take_due(), self.reconciler.config.clone());
        let (shard, set) = (self.shard.clone(), self.reconciler.set.key());
        self.round = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            Round { set: &set, config: &config, sets: &shard.sets, control: Some(&shard.control), git: &*shard }
                .run(queries)
                .await
        })));
    }

    fn finish_round(&mut self, runs: Vec<Run>) {
        self.round = None;
        for run in runs {
            metrics::count(&run);
            self.is_outdated |= self.memory.record(run);
        }
        self.check_dependencies();
        if self.is_refreshing {
            self.pass_at(Instant::now());
        }
    }

    /// Waits for the round to end, whose queries may have seen the change already.
    fn check_dependencies(&mut self) {
        if self.round.is_some() {
            return;
        }
        let config = self.shard.config.borrow().clone();
        self.memory.check_dependencies(|dependency| dependency.has_changed(&config));
    }

    fn reconfigure(&mut self, new: Arc<Config>) {
        let old = std::mem::replace(&mut self.reconciler.config, new.clone());
        let (before, now) = (&old.settings.sets, &new.settings.sets);
        if before != now {
            self.reconciler.forget_desired();
            self.memory.renew(|query| matches!(query, Query::PullRequests(_) | Query::Repositories(_)));
        }
        self.is_outdated |= before != now || (self.uses_clusters && !Arc::ptr_eq(&old.clusters, &new.clusters));
        self.check_dependencies();
        self.pass_at(self.rested);
    }

    fn hear(&mut self, event: Result<Arc<RepositoryEvent>, RecvError>) {
        match event {
            Ok(event) => self.memory.hear(event.received, |query| match query {
                Query::Git(git) => event.is_about(&git.at.url) && event.may_move(&git.at.revision),
                other => {
                    event.is_pull_request() && other.lists_pull_requests_of(&event.details.full_name, &event.details.id)
                }
            }),
            // Some were missed.
            Err(_) => self.memory.hear(Instant::now(), |query| matches!(query, Query::Git(_) | Query::PullRequests(_))),
        }
    }

    fn pass_at(&mut self, at: Instant) {
        self.next_pass = Some(self.next_pass.map_or(at, |earlier| earlier.min(at)));
    }

    async fn pass(&mut self) {
        let is_refreshed = self.is_refreshing && self.round.is_none() && !self.memory.is_expecting();
        let retry = self.reconciler.pass(is_refreshed).await;
        self.is_refreshing &= self.reconciler.set.metadata.annotations.contains_key(REFRESH);
        let now = Instant::now();
        self.rested = now + PAUSE.max(PAUSE_PER_APPLICATION * self.reconciler.size() as u32);
        self.next_pass = match retry {
            Some(Retry::Soon) => Some(now + self.soon.next_delay()),
            Some(Retry::Later) => Some(now + self.later.next_delay()),
            None => {
                self.soon.reset();
                self.later.reset();
                None
            }
        };
    }
}
