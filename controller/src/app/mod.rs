//! One application's task: it sleeps until it has a cause, makes one pass, and sleeps again.

mod announce;
mod comparison;
mod damper;
mod deletion;
mod executor;
mod lobby;
mod news;
mod operation;
mod orphans;
mod patience;
mod record;
mod rival;
pub(crate) mod scene;
mod showing;
mod steps;
pub(crate) mod target;

use std::sync::Arc;
use std::time::Duration;

use argosy_engine::digest::Digest;
use argosy_engine::problem::ProblemKind;
use argosy_engine::status;
use argosy_engine::sync::lifecycle;
use argosy_kubernetes::Error;
use argosy_kubernetes::control::{AppObject, Config};
use argosy_model::application::{AppKey, Application};
use argosy_model::source::Source;
use argosy_model::status::HealthCode;
use argosy_service::Backoff;
pub(crate) use comparison::last_synced;
use damper::Damper;
pub(crate) use executor::{Executor, let_go};
use futures::FutureExt;
use jiff::Timestamp;
use lobby::Place;
use operation::Run;
use orphans::Orphans;
use patience::Patience;
use record::Record;
use rival::Rival;
use target::Target;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::Instrument;

use crate::allowance::Allowance;
use crate::cluster::{Cluster, Halt, View};
use crate::events;
use crate::inbox::{Cause, Inbox};
use crate::inspection::Frame;
use crate::journal::refresh_span;
use crate::membership::Fenced;
use crate::metrics::{AppSeries, METRICS};
use crate::pen::Pen;
use crate::queue::{Gate, Priority};
use crate::shard::Shard;
use crate::sources::Following;
use crate::trouble::Trouble;

const CONTROL_RETRY: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(15));
/// After so many passes in a row that lost to another writer, the task backs off.
const CONFLICTS_AT_ONCE: usize = 3;

struct App {
    shard: Arc<Shard>,
    inbox: Arc<Inbox>,
    pen: Arc<Pen>,
    frame: Frame,
    /// The cluster that the claim is for.
    cluster_key: String,
    record: Record,
    configs: watch::Receiver<Arc<Config>>,
    config: Arc<Config>,
    /// They stay until a pass has dealt with them.
    causes: Vec<Cause>,
    due: Option<Instant>,
    damper: Damper,
    /// With the project and the sources that it is for.
    following: Option<(String, Vec<Source>, Following)>,
    target: Target,
    cluster: Option<Arc<Cluster>>,
    view: Option<View>,
    run: Option<Box<Run>>,
    rival: Rival,
    /// Until then, the status is all that is known of what the last owner saw.
    has_compared: bool,
    /// The manifests that the cluster has matched since the last sync.
    reached: Option<Digest>,
    /// The destination has changed, and no sync has followed yet.
    moved: bool,
    with_sources: Patience,
    with_cluster: Patience,
    with_writes: Patience,
    /// The status reports an outage, or an error of the last owner's that may be one.
    shows_outage: bool,
    last_write_failed: bool,
    orphans: Option<Orphans>,
    event_allowance: Allowance,
    series: AppSeries,
}

/// Why a pass ended early. What it had not saved is lost, and the pass is made again.
enum Interrupt {
    /// There is newer input.
    Again,
    /// The Application has changed, and must be read again.
    Stale,
    /// It would wait long at this gate.
    Crowded(Arc<Gate>, Priority),
    Fenced,
    Control(Error),
}

/// Why a sync or a deletion cannot go on just now.
enum Stop {
    Interrupt(Interrupt),
    Trouble(Trouble),
}

impl From<Fenced> for Interrupt {
    fn from(_: Fenced) -> Self {
        Self::Fenced
    }
}

impl From<Interrupt> for Stop {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        Self::Trouble(trouble)
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Fenced => Interrupt::Fenced.into(),
            Halt::Outage(error) => Trouble::of_cluster("reach the cluster", &error).into(),
        }
    }
}

/// Returns once the application has been let go. `object` saves a request, if the watch has just shown it.
pub(crate) fn run(
    shard: Arc<Shard>,
    key: AppKey,
    uid: Box<str>,
    cluster_key: String,
    object: Option<AppObject>,
    inbox: Arc<Inbox>,
    pen: Arc<Pen>,
) -> impl Future<Output = ()> {
    let kept = (shard.clone(), key.clone(), pen.clone());
    // Boxed out here, or the task would have room for these arguments all its life.
    let adopt = Box::pin(async move {
        let record = Record::first(&shard, &key, &uid, object).await;
        App::new(shard, cluster_key, record, inbox, pen)
    });
    async move {
        let (shard, key, pen) = kept;
        shard.journal.open(&key);
        tokio::select! {
            () = pen.laid_down() => {}
            () = adopt.then(App::serve).instrument(tracing::info_span!("app", name = %key)) => {}
        }
        shard.journal.close(&key);
    }
}

impl App {
    fn new(shard: Arc<Shard>, cluster_key: String, record: Record, inbox: Arc<Inbox>, pen: Arc<Pen>) -> Box<Self> {
        let mut configs = shard.config.clone();
        let config = configs.borrow_and_update().clone();
        let status = &record.app().status;
        let errors: Vec<_> = status::reported(status, ProblemKind::ComparisonError).collect();
        let with_cluster = match errors.as_slice() {
            [problem] if status.health_code() == HealthCode::Unknown => Patience::having_told(problem.clone()),
            _ => Patience::default(),
        };
        Box::new(Self {
            frame: Frame::open(&shard, &record.header.key),
            rival: Rival::inherited(&record, &config.settings),
            shard,
            inbox,
            pen,
            cluster_key,
            record,
            configs,
            config,
            causes: vec![Cause::Adopted],
            due: None,
            damper: Damper::default(),
            following: None,
            target: Target::default(),
            cluster: None,
            view: None,
            run: None,
            has_compared: false,
            reached: None,
            moved: false,
            with_sources: Patience::default(),
            with_cluster,
            with_writes: Patience::default(),
            shows_outage: !errors.is_empty(),
            last_write_failed: false,
            orphans: None,
            event_allowance: events::FOR_AN_APPLICATION,
            series: AppSeries::default(),
        })
    }

    async fn serve(mut self: Box<Self>) {
        self.series.show(self.record.app(), &self.cluster_key);
        loop {
            self.await_cause().await;
            let (started, version) = (Instant::now(), self.record.header.resource_version.clone());
            // Boxed, so that a sleeping task does not hold the memory of a pass.
            Box::pin(refresh_span(&self.record.header.key, &self.causes).around(self.insist())).await;
            self.show();
            let causes = std::mem::take(&mut self.causes);
            if causes != [Cause::Orphans] {
                self.note_refresh(causes, started.elapsed(), version != self.record.header.resource_version);
            }
        }
    }

    fn note_refresh(&self, causes: Vec<Cause>, took: Duration, has_written: bool) {
        let (key, app) = (&self.record.header.key, self.record.app());
        METRICS.refreshes.with_label_values(&[causes.first().unwrap_or(&Cause::Timer).label()]).inc();
        METRICS.reconciles.with_label_values(&[&key.namespace, &self.cluster_key]).observe(took.as_secs_f64());
        let syncing = if lifecycle::running(app).is_some() { ", syncing" } else { "" };
        let unchanged = if has_written { "" } else { " (no change)" };
        let outcome = format!("{:?}, {:?}{syncing}{unchanged}", app.status.sync_code(), app.status.health_code());
        tracing::debug!(?causes, outcome, "refreshed");
        self.shard.journal.note(key, causes, outcome);
    }

    /// Makes passes until one gets through.
    async fn insist(&mut self) {
        let (mut backoff, mut conflicts, mut complained) = (CONTROL_RETRY, 0, false);
        let mut place = Place::new(self.due);
        let mut outcome = Box::pin(self.pass()).await;
        while let Err(interrupt) = outcome {
            let mut booking = None;
            match &interrupt {
                Interrupt::Again => {}
                Interrupt::Crowded(gate, priority) => booking = self.book(gate, *priority, &mut place).await,
                Interrupt::Fenced => self.pen.ready().await,
                Interrupt::Stale if conflicts < CONFLICTS_AT_ONCE => conflicts += 1,
                Interrupt::Stale => backoff.wait().await,
                Interrupt::Control(error) => {
                    if !std::mem::replace(&mut complained, true) && !crate::trouble::is_outage(error) {
                        tracing::warn!(%error, "cannot write the Application; trying again");
                    }
                    backoff.wait().await;
                    place.give_up();
                }
            }
            outcome = async {
                if !matches!(interrupt, Interrupt::Again | Interrupt::Crowded(..)) {
                    Box::pin(self.reload()).await?;
                }
                self.gather();
                let pass = Box::pin(self.pass());
                match booking {
                    Some(booking) => booking.keep_for(pass).await,
                    None => pass.await,
                }
            }
            .await;
        }
    }

    /// Its stages are boxed, since thousands of passes may be waiting for a cluster or a repository at once.
    async fn pass(&mut self) -> Result<(), Interrupt> {
        let header = &self.record.header;
        // The roster may not know yet.
        if !self.config.manages(header) || self.config.cluster_key(&header.destination) != self.cluster_key {
            self.due = None;
            return Ok(());
        }
        let due = self.due.take();
        if Box::pin(self.yields_to_rival()).await? {
            return Ok(());
        } else if self.causes == [Cause::Orphans] {
            self.due = due;
            return Box::pin(self.report_orphans()).await;
        }
        if Box::pin(self.awaits_executor()).await? {
            return Ok(());
        }
        let mut app = self.record.app().clone();
        rival::end_pause(&mut app);
        let is_deleted = app.metadata.deletion_timestamp.is_some();
        loop {
            let ended = Box::pin(self.operate(&mut app)).await?;
            if is_deleted {
                return if ended || lifecycle::running(&app).is_none() {
                    Box::pin(self.delete(app)).await
                } else {
                    self.save(&mut app).await
                };
            }
            let automated = Box::pin(self.compare(&mut app)).await?;
            self.show_if_requested(&app, automated.is_some()).await;
            // The end of an operation is stored before the next begins, for those who wait for it.
            if ended || automated.is_none() {
                self.save(&mut app).await?;
            }
            self.run.take_if(|_| ended);
            match automated {
                _ if ended && app.operation.is_some() => {}
                Some((operation, revisions)) => self.start_automated(&mut app, operation, &revisions),
                None => return Ok(()),
            }
        }
    }

    fn recheck_in(&mut self, delay: impl Into<Option<Duration>>) {
        let due = delay.into().and_then(|delay| Instant::now().checked_add(delay));
        self.due = self.due.into_iter().chain(due).min();
    }

    fn recheck_at(&mut self, time: Option<Timestamp>) {
        self.recheck_in(time.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default()));
    }

    fn priority(&self, app: &Application) -> Priority {
        let is_awaited = app.operation.is_some() || app.metadata.deletion_timestamp.is_some();
        match self.causes.as_slice() {
            causes if is_awaited || causes.contains(&Cause::Requested) => Priority::Urgent,
            [Cause::Adopted] if app.status.sync.is_some() => Priority::Bookkeeping,
            _ => Priority::Change,
        }
    }
}

/// Kubernetes stores whole seconds.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("it is near a valid time")
}
