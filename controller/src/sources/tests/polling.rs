//! Following revisions, on a paused clock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_proto::coordinator::{self, Announcement};
use argosy_proto::repo::resolution::Outcome;
use argosy_proto::repo::{BrowseRequest, Failure, Found, RenderRequest, Resolution, ResolveRequest, ResolveResponse};
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{URL, config, repositories, source};
use crate::sources::replicas::{Reply, RepoServers};
use crate::sources::{Change, Following, SourceError, Sources};

const SECOND: Duration = Duration::from_secs(1);

/// A repository behind a repo-server that reuses a listing when it may.
#[derive(Default)]
struct Host(Mutex<HostState>);

#[derive(Default)]
struct HostState {
    refs: HashMap<String, String>,
    password: String,
    away: bool,
    latency: Duration,
    listing: Option<(Instant, HashMap<String, String>)>,
    listings: usize,
    calls: Vec<Instant>,
    /// The marks that any commit changes, and how long it takes to find them.
    changes: (Vec<u32>, Duration),
}

impl HostState {
    fn answer(&mut self, request: ResolveRequest) -> Result<ResolveResponse, SourceError> {
        self.calls.push(Instant::now());
        if self.away {
            return Err(SourceError::away(format!("symptom {}", self.calls.len())));
        }
        let max_age = Duration::from_millis(request.max_age_ms);
        if self.listing.as_ref().is_none_or(|(time, _)| time.elapsed() >= max_age) {
            self.listing = Some((Instant::now(), self.refs.clone()));
            self.listings += 1;
        }
        let (time, refs) = self.listing.as_ref().unwrap();
        let admitted = request.repository.unwrap().credentials.unwrap().password == self.password;
        let resolutions = request.targets.iter().map(|target| match refs.get(&target.revision).filter(|_| admitted) {
            Some(commit) => Outcome::Revision(commit.clone()),
            None => Outcome::Failure(Failure { message: "not found".into(), outage: false }),
        });
        Ok(ResolveResponse {
            resolutions: resolutions
                .map(|outcome| Resolution { outcome: Some(outcome), changes: Vec::new() })
                .collect(),
            listing_age_ms: time.elapsed().as_millis() as u64,
            ..ResolveResponse::default()
        })
    }
}

impl RepoServers for Host {
    fn browse(&self, _: BrowseRequest) -> BoxFuture<'_, Result<Vec<Found>, SourceError>> {
        panic!("only generators browse")
    }

    fn resolve(&self, request: ResolveRequest) -> BoxFuture<'_, Result<ResolveResponse, SourceError>> {
        let mut state = self.0.lock();
        let (answer, latency) = if request.targets[0].changes_since.is_empty() {
            (state.answer(request), state.latency)
        } else {
            let resolutions = vec![Resolution { outcome: None, changes: state.changes.0.clone() }];
            (Ok(ResolveResponse { resolutions, ..ResolveResponse::default() }), state.changes.1)
        };
        Box::pin(async move {
            sleep(latency).await;
            answer
        })
    }

    fn render(&self, _: RenderRequest) -> BoxFuture<'_, Result<Reply, SourceError>> {
        panic!("following renders nothing")
    }
}

struct World {
    host: Arc<Host>,
    config: watch::Sender<Arc<Config>>,
    stop: CancellationToken,
    sources: Sources,
}

struct App {
    following: Following,
    changes: Arc<Mutex<Vec<Change>>>,
}

impl World {
    /// `main` is at `a` and `next` at `n`. The grace is a minute.
    fn polling_every(seconds: u32) -> Self {
        let host = Arc::new(Host::default());
        host.0.lock().latency = Duration::from_millis(20);
        let config = watch::Sender::new(config(|config| {
            Arc::make_mut(&mut config.settings).reconciliation_timeout = SECOND * seconds;
            Arc::make_mut(&mut config.settings).reconciliation_jitter = Duration::ZERO;
        }));
        let stop = CancellationToken::new();
        let sources = Sources::with_servers(host.clone(), config.subscribe(), stop.clone());
        let world = Self { host, config, stop, sources };
        world.commit("main", "a");
        world.commit("next", "n");
        world
    }

    fn host(&self) -> parking_lot::MutexGuard<'_, HostState> {
        self.host.0.lock()
    }

    fn calls(&self) -> usize {
        self.host().calls.len()
    }

    fn commit(&self, branch: &str, commit: &str) {
        self.host().refs.insert(branch.into(), commit.into());
    }

    fn configure(&self, edit: impl FnOnce(&mut Config)) {
        self.config.send_modify(|config| edit(Arc::make_mut(config)));
    }

    async fn app(&self, branch: &str) -> App {
        App::start(&self.sources, "default", branch).await
    }
}

impl App {
    async fn start(sources: &Sources, project: &str, branch: &str) -> Self {
        let changes = Arc::new(Mutex::new(Vec::new()));
        let log = changes.clone();
        let following = sources.follow(project, &[source(branch)], Arc::new(move |change| log.lock().push(change)));
        let _first = following.revisions(false).await;
        Self { following, changes }
    }

    async fn revision(&self) -> Result<String, SourceError> {
        Ok(self.following.revisions(false).await?.concat())
    }

    fn changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.changes.lock())
    }
}

fn commit(revision: &str) -> Change {
    Change::Commit { revision: revision.into() }
}

#[tokio::test(start_paused = true)]
async fn one_poll_serves_all_and_wakes_only_those_whose_revision_moved() {
    let world = World::polling_every(100);
    let apps =
        join_all((0..500).map(|n| App::start(&world.sources, ["red", "blue"][n % 2], ["main", "next"][n / 250]))).await;
    assert_eq!(world.calls(), 1);
    sleep(SECOND * 1050).await;
    assert_eq!(world.calls(), 11);
    assert!(apps.iter().all(|app| app.changes().is_empty()));

    world.commit("main", "b");
    sleep(SECOND * 100).await;
    assert!(apps[..250].iter().all(|app| app.changes() == [commit("b")]));
    assert!(apps[250..].iter().all(|app| app.changes().is_empty()));
    assert_eq!(apps[0].revision().await.unwrap(), "b");
    assert_eq!(world.calls(), 12);

    drop(apps);
    sleep(SECOND * 1000).await;
    assert_eq!(world.calls(), 12);
}

/// Commits to a branch that so many follow, of whom the first has not rendered and each other has read its number.
async fn commit_to_followers(count: u32, changes: (Vec<u32>, Duration)) -> (World, Vec<App>) {
    let world = World::polling_every(0);
    let apps = join_all((0..count).map(|_| world.app("main"))).await;
    apps.iter().zip(0..).skip(1).for_each(|(app, mark)| app.following.set_footprint(Some(&[mark].into())));
    world.host().changes = changes;
    world.commit("main", "b");
    assert_eq!(apps[0].following.revisions(true).await.unwrap(), ["b"]);
    (world, apps)
}

#[tokio::test(start_paused = true)]
async fn those_whom_a_commit_concerns_are_woken_first_and_all_others_soon_after() {
    let (_world, apps) = commit_to_followers(100, (vec![5, 70, 999], SECOND)).await;
    sleep(SECOND + SECOND / 10).await;
    for (number, app) in apps.iter().enumerate() {
        assert_eq!(app.changes(), Vec::from_iter([0, 5, 70].contains(&number).then(|| commit("b"))), "{number}");
        assert_eq!(app.revision().await.unwrap(), "b");
    }
    sleep(SECOND).await;
    for (number, app) in apps.iter().enumerate() {
        let later = (![0, 5, 70].contains(&number)).then(|| Change::CommitElsewhere { revision: "b".into() });
        assert_eq!(app.changes(), Vec::from_iter(later), "{number}");
    }
}

#[tokio::test(start_paused = true)]
async fn all_are_woken_alike_if_they_are_few_or_the_changes_stay_unknown() {
    for (count, changes, wait) in
        [(10, (vec![5], SECOND), 0), (100, (vec![], SECOND), 2), (100, (vec![5], SECOND * 999), 6)]
    {
        let (_world, apps) = commit_to_followers(count, changes).await;
        sleep(SECOND * wait).await;
        assert!(apps.iter().all(|app| app.changes() == [commit("b")]), "{count}, {wait}");
    }
}

#[tokio::test(start_paused = true)]
async fn shards_together_cause_one_listing_for_each_interval() {
    let world = World::polling_every(100);
    world.configure(|config| Arc::make_mut(&mut config.settings).reconciliation_jitter = SECOND * 10);
    let mut apps = Vec::new();
    for _ in 0..5 {
        let shard = Sources::with_servers(world.host.clone(), world.config.subscribe(), world.stop.clone());
        apps.push(App::start(&shard, "default", "main").await);
        sleep(SECOND * 17).await;
    }
    world.host().listings = 0;
    sleep(SECOND * 2000).await;
    let listings = world.host().listings;
    assert!((18..=21).contains(&listings), "{listings}");
    world.commit("main", "b");
    sleep(SECOND * 125).await;
    assert!(apps.iter().all(|app| app.changes() == [commit("b")]));
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_sees_the_commit_made_just_before_it() {
    let world = World::polling_every(0);
    let first = world.app("main").await;
    world.commit("main", "b");
    assert_eq!(world.app("main").await.revision().await.unwrap(), "b");
    assert_eq!(first.changes(), [commit("b")]);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_shares_a_few_calls_and_is_never_left_behind() {
    let world = World::polling_every(0);
    let (start, mut apps) = (Instant::now(), Vec::new());
    for n in 0..500 {
        world.commit("main", &n.to_string());
        apps.push(world.app("main").await);
        let seen: usize = apps[n].revision().await.unwrap().parse().unwrap();
        assert!(n - seen <= 200, "the answer is over a second old");
        sleep(Duration::from_millis(5)).await;
    }
    assert!(start.elapsed() < SECOND * 3);
    sleep(SECOND * 1000).await;
    assert!(world.calls() <= 8, "{}", world.calls());
    for app in apps {
        assert_eq!(app.revision().await.unwrap(), "499");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fresh_answer_does_not_come_from_a_call_already_under_way() {
    let world = World::polling_every(10);
    world.host().latency = SECOND * 2;
    let (asker, other) = tokio::join!(world.app("main"), world.app("main"));
    sleep(SECOND * 9).await;
    assert_eq!(world.calls(), 2);
    world.commit("main", "b");
    assert_eq!(asker.following.revisions(true).await.unwrap(), ["b"]);
    assert_eq!(other.changes(), [commit("b")]);
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_changes_nothing_but_for_those_who_ask() {
    let world = World::polling_every(10);
    let (idle, asker) = (world.app("main").await, world.app("main").await);
    world.host().away = true;
    assert!(asker.following.revisions(true).await.unwrap_err().outage);
    let newcomer = world.app("main").await;
    assert!(newcomer.revision().await.unwrap_err().outage);
    sleep(SECOND * 58).await;
    assert_eq!(idle.revision().await.unwrap(), "a");

    world.host().away = false;
    sleep(SECOND * 100).await;
    assert_eq!(idle.changes(), []);
    assert_eq!(asker.changes(), [Change::Recovered]);
    assert_eq!(newcomer.changes(), [Change::Recovered]);
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_is_reported_once_and_ends_without_waiting_for_the_interval() {
    let world = World::polling_every(3600);
    let app = world.app("main").await;
    world.host().away = true;
    sleep(SECOND * 3659).await;
    assert_eq!(app.changes(), []);
    sleep(SECOND * 2).await;
    assert_eq!(app.changes(), [Change::Failed]);
    let error = app.revision().await.unwrap_err();

    world.host().calls.clear();
    sleep(SECOND * 600).await;
    assert_eq!((app.changes(), app.revision().await), (vec![], Err(error)));
    let calls = world.host().calls.clone();
    assert!(calls.windows(2).all(|pair| (SECOND * 15..SECOND * 31).contains(&(pair[1] - pair[0]))));

    world.host().away = false;
    sleep(SECOND * 31).await;
    assert_eq!(app.changes(), [Change::Recovered]);
}

#[tokio::test(start_paused = true)]
async fn a_repository_that_hangs_holds_up_only_the_first_newcomer() {
    let world = World::polling_every(10);
    world.host().away = true;
    world.host().latency = SECOND * 60;
    let _first = world.app("main").await;
    sleep(SECOND * 5).await;
    let start = Instant::now();
    assert!(world.app("main").await.revision().await.unwrap_err().outage);
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_branch_fails_its_own_followers_with_no_grace() {
    let world = World::polling_every(10);
    let (main, next) = tokio::join!(world.app("main"), world.app("next"));
    world.host().refs.remove("next");
    sleep(SECOND * 11).await;
    assert_eq!((main.changes(), next.changes()), (vec![], vec![Change::Failed]));
    assert_eq!(next.revision().await, Err(SourceError::permanent("not found")));
}

#[tokio::test(start_paused = true)]
async fn a_new_interval_takes_effect_at_once() {
    let world = World::polling_every(0);
    let app = world.app("main").await;
    world.commit("main", "b");
    sleep(SECOND * 10_000).await;
    world.configure(|config| Arc::make_mut(&mut config.settings).outage_grace = SECOND);
    sleep(SECOND).await;
    assert_eq!(world.calls(), 1);
    world.configure(|config| Arc::make_mut(&mut config.settings).reconciliation_timeout = SECOND * 60);
    sleep(SECOND).await;
    assert_eq!(app.changes(), [commit("b")]);
}

#[tokio::test(start_paused = true)]
async fn new_credentials_take_effect_at_once_for_their_project_only() {
    let world = World::polling_every(3600);
    world.host().password = "right".into();
    let (red, blue) =
        tokio::join!(App::start(&world.sources, "red", "main"), App::start(&world.sources, "blue", "main"));

    // Not even a call that hangs with the old ones is waited for.
    world.host().latency = SECOND * 100;
    world.configure(|config| config.repositories = repositories(&[("password", "wrong")]));
    sleep(SECOND).await;
    world.host().latency = Duration::ZERO;
    world.configure(|config| config.repositories = repositories(&[("password", "right"), ("project", "red")]));
    sleep(SECOND).await;
    assert_eq!((red.changes(), blue.changes()), (vec![Change::Recovered], vec![]));
    assert!(blue.revision().await.is_err());

    world.configure(|config| config.repositories = repositories(&[("gcpServiceAccountKey", "key")]));
    sleep(SECOND).await;
    assert!(red.revision().await.unwrap_err().message.contains("gcpServiceAccountKey"));
}

#[tokio::test(start_paused = true)]
async fn a_sync_resolves_its_own_targets_from_a_new_listing() {
    let world = World::polling_every(0);
    let _app = world.app("main").await;
    world.commit("main", "b");
    let (sources, targets) = ([source("main"), source("main")], ["next".to_owned(), String::new()]);
    assert_eq!(world.sources.resolve("default", &sources, &targets).await.unwrap(), ["n", "b"]);
}

#[tokio::test(start_paused = true)]
async fn stopping_releases_those_who_wait() {
    let world = World::polling_every(10);
    world.host().latency = SECOND * 100;
    let stop = async {
        sleep(SECOND).await;
        world.stop.cancel();
    };
    let (app, ()) = tokio::join!(world.app("main"), stop);
    assert!(app.revision().await.unwrap_err().message.contains("stopping"));
}

fn push(url: &str, branch: &str, age_ms: u64) -> Announcement {
    let event =
        coordinator::RepositoryEvent { urls: vec![url.into()], branches: vec![branch.into()], ..<_>::default() };
    Announcement { event: Some(event), age_ms }
}

#[tokio::test(start_paused = true)]
async fn a_push_event_causes_a_listing_only_where_it_can_matter() {
    let world = World::polling_every(0);
    let (app, mut events) = (world.app("main").await, world.sources.events());
    sleep(SECOND * 10).await;
    world.commit("main", "b");
    for idle in [push("https://git.example/other", "main", 0), push(URL, "topic", 0), push(URL, "main", 20_000)] {
        world.sources.hear(idle);
    }
    sleep(SECOND * 10).await;
    assert_eq!((world.calls(), app.changes()), (1, vec![]));

    world.sources.hear(push("git@git.example:apps.git", "main", 0));
    sleep(SECOND / 10).await;
    assert_eq!((world.calls(), app.changes()), (2, vec![commit("b")]));
    assert_eq!(std::iter::from_fn(|| events.try_recv().ok()).filter(|event| event.is_about(URL)).count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_push_events_is_paced_and_its_last_commit_is_seen() {
    let world = World::polling_every(0);
    let app = world.app("main").await;
    for n in 0..=2000 {
        sleep(SECOND / 100).await;
        world.commit("main", &n.to_string());
        world.sources.hear(push(URL, "main", 0));
    }
    sleep(SECOND * 11 / 10).await;
    assert_eq!(app.revision().await.unwrap(), "2000");
    assert!(world.calls() < 45, "{}", world.calls());
}
