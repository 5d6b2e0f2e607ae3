//! The task that lists one repository's refs for all who follow it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_proto::repo::{Repository, RepositoryType};
use argosy_service::Backoff;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::SourceError;
use super::answers::{Answers, News};
use super::remote::{self, Listing, Remote, Target};
use super::replicas::RepoServers;

/// How old a listing may be for a follower that arrives in a crowd.
pub(super) const NEWCOMER_TOLERANCE: Duration = Duration::from_secs(1);
/// This many listings in quick succession make a crowd. It lasts while there is one each [`NEWCOMER_TOLERANCE`].
const CROWD: u32 = 3;
const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
const SLOW: Duration = Duration::from_secs(1);

/// The followers' handle on the task, which ends when this is dropped.
pub(super) struct Poller {
    shared: Arc<Shared>,
    listings: watch::Receiver<()>,
    _task: DropGuard,
}

struct Shared {
    board: Mutex<Board>,
    replan: Notify,
}

/// What the task and the followers tell each other.
pub(super) struct Board {
    pub targets: HashMap<Target, Answers>,
    /// A listing since this time is wanted, but nobody waits for it.
    pub to_confirm: Option<Instant>,
    /// The last listing took long.
    pub slow: bool,
    /// A leaky bucket: each listing pushes this further ahead of the clock.
    calm_at: Instant,
}

impl Board {
    pub(super) fn is_crowded(&self) -> bool {
        self.calm_at > Instant::now() + NEWCOMER_TOLERANCE * (CROWD - 1)
    }

    fn count_listing(&mut self, now: Instant) {
        self.calm_at = (self.calm_at.max(now) + NEWCOMER_TOLERANCE).min(now + NEWCOMER_TOLERANCE * (CROWD + 1));
    }
}

impl Poller {
    pub(super) fn start(
        remote: Remote,
        servers: Arc<dyn RepoServers>,
        config: watch::Receiver<Arc<Config>>,
        stop: &CancellationToken,
    ) -> Arc<Self> {
        let now = Instant::now();
        let board = Board { targets: HashMap::new(), to_confirm: None, slow: false, calm_at: now };
        let shared = Arc::new(Shared { board: Mutex::new(board), replan: Notify::new() });
        let (listed, listings) = watch::channel(());
        let task = Task {
            remote,
            servers,
            config,
            shared: shared.clone(),
            listed,
            used: HashMap::new(),
            listed_at: None,
            jitter: 0.0,
            backoff: RETRIES,
            retry: None,
        };
        let stop = stop.child_token();
        tokio::spawn(stop.clone().run_until_cancelled_owned(task.run()));
        Arc::new(Self { shared, listings, _task: stop.drop_guard() })
    }

    pub(super) fn board(&self) -> MutexGuard<'_, Board> {
        self.shared.board.lock()
    }

    /// Changes whenever there are new answers, and closes when the task has ended.
    pub(super) fn listings(&self) -> watch::Receiver<()> {
        let mut listings = self.listings.clone();
        listings.mark_unchanged();
        listings
    }

    /// Lists soon, unless a listing has begun since `time`. A flood of such hints costs about one listing a second.
    pub(super) fn expect_change(&self, time: Instant, concerns: impl Fn(&Target) -> bool) {
        let mut board = self.board();
        if !board.targets.keys().any(concerns) {
            return;
        }
        if board.is_crowded() {
            board.to_confirm = board.to_confirm.max(Some(time));
        } else {
            board.targets.values_mut().for_each(|answers| answers.want_listing_since(time));
        }
        self.replan();
    }

    /// Makes the task look at the board again.
    pub(super) fn replan(&self) {
        self.shared.replan.notify_one();
    }
}

/// How a project reaches the repository.
type Scope = Result<Repository, SourceError>;

struct Task {
    remote: Remote,
    servers: Arc<dyn RepoServers>,
    config: watch::Receiver<Arc<Config>>,
    shared: Arc<Shared>,
    listed: watch::Sender<()>,
    /// What the latest poll used, by project.
    used: HashMap<String, Scope>,
    /// When the latest listing began.
    listed_at: Option<Instant>,
    /// The share of the configured jitter that the next poll adds to the interval.
    jitter: f64,
    backoff: Backoff,
    /// Set while the repository is away.
    retry: Option<Retry>,
}

#[derive(Clone, Copy)]
struct Retry {
    failed_at: Instant,
    delay: Duration,
}

/// A poll to come: when it is due, and how old its listing may be by then.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Plan {
    due: Instant,
    max_age: Duration,
}

impl Task {
    async fn run(mut self) {
        let mut reconfigured = self.config.clone();
        loop {
            let mut max_age = tokio::select! {
                biased;
                Ok(()) = reconfigured.changed() => {
                    if !self.credentials_changed() {
                        continue;
                    }
                    Duration::ZERO
                }
                max_age = due(self.plan()) => max_age,
                () = self.shared.replan.notified() => continue,
            };
            while !self.poll(max_age, &mut reconfigured).await {
                max_age = Duration::ZERO;
            }
        }
    }

    fn credentials_changed(&self) -> bool {
        let config = self.config.borrow();
        self.used.iter().any(|(project, used)| self.remote.repository(&config, project) != *used)
    }

    /// The earliest of the reasons to list refs.
    fn plan(&self) -> Option<Plan> {
        let now = Instant::now();
        let board = self.shared.board.lock();
        let since = |time, due: Instant| Plan { due, max_age: due.max(now) - time };
        if let Some(wanted) = board.targets.values().filter_map(Answers::unmet_want).max() {
            return Some(since(wanted, now));
        }
        let listed_at = self.listed_at?;
        let to_confirm = board.to_confirm.filter(|&arrival| arrival > listed_at);
        let confirmation = to_confirm.map(|arrival| since(arrival, listed_at + NEWCOMER_TOLERANCE));
        let settings = &self.config.borrow().settings;
        let interval = settings.reconciliation_timeout;
        // Shards time their polls from the same listing. The first to come causes the next one and the others share it.
        let regular = listed_at
            .checked_add(interval.saturating_add(settings.reconciliation_jitter.mul_f64(self.jitter)))
            .filter(|_| !interval.is_zero())
            .map(|due| Plan { due, max_age: interval.mul_f64(0.9) });
        let retry = self.retry.map(|Retry { failed_at, delay }| {
            // One more try as the grace ends, so that the error is neither late nor out of date.
            let ends_of_grace = (board.targets.values().filter_map(Answers::away_since))
                .filter_map(|since| since.checked_add(settings.outage_grace))
                .filter(|&end| end > failed_at);
            Plan { due: ends_of_grace.fold(failed_at + delay, Instant::min), max_age: Duration::ZERO }
        });
        [confirmation, regular, retry].into_iter().flatten().min()
    }

    /// Resolves all targets, in one call for each set of credentials. Gives up, with `false`, if those change meanwhile.
    async fn poll(&mut self, max_age: Duration, reconfigured: &mut watch::Receiver<Arc<Config>>) -> bool {
        let started = Instant::now();
        // No listing may be older than the last, or a replica that lags would take followers back in time.
        let max_age = self.listed_at.map_or(max_age, |last| max_age.min(started - last));
        let servers = self.servers.clone();
        let mut calls: FuturesUnordered<_> = (self.targets_by_scope().into_iter())
            .map(|(scope, targets)| async {
                let listing = match scope.clone() {
                    Ok(repository) => remote::list(&*servers, repository, &targets, max_age).await,
                    Err(error) => Listing::failed(error, &targets),
                };
                (scope, targets, listing)
            })
            .collect();
        self.shared.board.lock().count_listing(started);

        let mut oldest = started;
        loop {
            tokio::select! {
                call = calls.next() => {
                    let Some((scope, targets, listing)) = call else { break };
                    oldest = oldest.min(before(started, listing.age));
                    self.publish(&scope, &targets, listing, started);
                }
                Ok(()) = reconfigured.changed() => if self.credentials_changed() { return false },
            }
        }
        self.listed_at = Some(oldest);
        self.jitter = fastrand::f64();
        self.plan_retry();
        true
    }

    fn targets_by_scope(&mut self) -> Vec<(Scope, Vec<Target>)> {
        let targets: Vec<Target> = self.shared.board.lock().targets.keys().cloned().collect();
        let config = self.config.borrow().clone();
        self.used.clear();
        let mut groups: Vec<(Scope, Vec<Target>)> = Vec::new();
        for target in targets {
            let scope = (self.used.entry(target.project.clone()))
                .or_insert_with(|| self.remote.repository(&config, &target.project));
            match groups.iter_mut().find(|(other, _)| other == scope) {
                Some((_, group)) => group.push(target),
                None => groups.push((scope.clone(), vec![target])),
            }
        }
        groups
    }

    fn publish(&self, scope: &Scope, targets: &[Target], listing: Listing, started: Instant) {
        let (now, listed) = (Instant::now(), before(started, listing.age));
        let grace = self.config.borrow().settings.outage_grace;
        let mut news = News::default();
        let mut board = self.shared.board.lock();
        board.slow = now - started > SLOW;
        for (target, answer) in targets.iter().zip(listing.answers) {
            if let Some(answers) = board.targets.get_mut(target) {
                answers.record(answer, listed, now, grace, &mut news);
            }
        }
        drop(board);
        for (wake, change) in news.others {
            wake(change);
        }
        for commit in news.moves {
            match scope {
                Ok(repository) if repository.r#type() == RepositoryType::Git && commit.is_worth_ordering() => {
                    tokio::spawn(commit.wake_in_order(self.servers.clone(), repository.clone()));
                }
                _ => commit.wake_all(),
            }
        }
        self.listed.send_replace(());
    }

    fn plan_retry(&mut self) {
        let away = self.shared.board.lock().targets.values().any(|answers| answers.away_since().is_some());
        match (self.retry.is_some(), away) {
            (false, true) => tracing::warn!(repository = self.remote.label(), "cannot list the repository's refs"),
            (true, false) => {
                tracing::info!(repository = self.remote.label(), "the repository is back");
                self.backoff.reset();
            }
            _ => {}
        }
        self.retry = away.then(|| Retry { failed_at: Instant::now(), delay: self.backoff.next_delay() });
    }
}

/// Waits until the plan is due, or for ever if there is none.
async fn due(plan: Option<Plan>) -> Duration {
    let Some(Plan { due, max_age }) = plan else { return std::future::pending().await };
    if due > Instant::now() {
        sleep_until(due).await;
    }
    max_age
}

pub(super) fn before(time: Instant, span: Duration) -> Instant {
    time.checked_sub(span).unwrap_or(time)
}
