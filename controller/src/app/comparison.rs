//! Compares the spec's manifests with the cluster, and notes the result in the status.

use std::sync::Arc;
use std::time::Duration;

use argosy_engine::automation::{self, Situation};
use argosy_engine::comparison::{Comparison, compare};
use argosy_engine::deletion::{abandoned_hooks, keep_hook_finalizers};
use argosy_engine::desired::Desired;
use argosy_engine::live::Observation;
use argosy_engine::problem::{Problem, ProblemKind};
use argosy_engine::status;
use argosy_engine::sync::lifecycle;
use argosy_model::application::{Application, REFRESH_ANNOTATION};
use argosy_model::operation::{Operation, Phase};
use argosy_model::status::{HealthCode, ResourceStatus, SyncCode};

use super::lobby::avoid_long_line;
use super::scene::{Scene, writer};
use super::target::{Look, Order, discover};
use super::{App, Interrupt, now};
use crate::cluster::{Effort, Halt};
use crate::inbox::Cause;
use crate::queue::in_turn;
use crate::sources::Change;
use crate::trouble::Trouble;

impl App {
    /// Returns the sync that the automated policy asks for, if any, with the revisions that it is for.
    pub(super) async fn compare(
        &mut self,
        app: &mut Application,
    ) -> Result<Option<(Operation, Vec<String>)>, Interrupt> {
        let requested = app.metadata.annotations.remove(REFRESH_ANNOTATION);
        self.notice_move(app);
        let scene = match self.admit(app) {
            Ok(scene) => scene,
            Err(problems) => {
                self.forget_troubles();
                status::record(app, &[], None, now());
                status::set_conditions(&mut app.status, problems, now());
                return Ok(None);
            }
        };
        let is_awaited = requested.is_some() || !status::is_about_spec(app) || self.causes.contains(&Cause::Connection);
        let grace = if is_awaited { Duration::ZERO } else { scene.config.settings.outage_grace };
        if is_awaited {
            self.forget_troubles();
        }
        // Credentials that were replaced are not used any more, even if the new ones fail.
        if self.view.take_if(|view| !Arc::ptr_eq(&view.cluster, &scene.cluster)).is_some() {
            self.orphans = None;
        }

        let revisions = self.revisions(app, requested.is_some()).await;
        if let Err(trouble) = discover(&scene, requested.as_ref().map(|_| Duration::ZERO)).await {
            self.lose_sight(&scene, app, &revisions.unwrap_or_default(), trouble, grace, Vec::new());
            return Ok(None);
        }
        let sources = app.spec.all_sources();
        if revisions.as_ref().is_ok_and(|revisions| !self.target.is_at(sources, revisions)) {
            avoid_long_line(&self.shard.sources.gate(sources), self.priority_in_lobby())?;
        }
        let (desired, mut problems) = match self.desired(&scene, app, &revisions, requested.as_deref()).await {
            Ok(desired) => {
                self.with_sources.reset();
                (Some(desired), Vec::new())
            }
            Err(trouble) => {
                // Whoever follows the repository has waited out the grace already.
                let grace = if self.causes.contains(&Cause::RepositoryFailed) { Duration::ZERO } else { grace };
                let judgement = self.with_sources.judge(trouble, grace);
                self.recheck_in(judgement.retry_in);
                let Some(problem) = judgement.problem else { return Ok(None) };
                (None, vec![problem])
            }
        };
        let revisions = revisions.unwrap_or_default();
        let observation = match self.observe(&scene, app, desired.clone(), requested.is_some()).await {
            Ok(observation) => observation,
            Err(trouble) => {
                self.lose_sight(&scene, app, &revisions, trouble, grace, problems);
                return Ok(None);
            }
        };
        self.with_cluster.reset();
        self.announce_outage(&scene, app);
        self.monitor_orphans(&scene, app, desired.as_ref());
        problems.extend(self.orphan_warning(app));

        let mut comparison = compare(app, &observation);
        problems.append(&mut comparison.problems);
        if requested.is_none() && (!self.has_compared || lifecycle::running(app).is_some()) {
            keep_healthy_words(&app.status.resources, &mut comparison.resources);
        }
        let mut operation = None;
        match &desired {
            Some(desired) => {
                problems.extend(desired.warnings.iter().cloned());
                status::record_source_types(app, &self.target.source_types());
                keep_hook_finalizers(app, desired);
                self.notice_arrival(&scene, app, desired, &revisions, &comparison).await;
                let reached = self.reached == Some(desired.digest);
                let situation = Situation {
                    app,
                    revisions: &revisions,
                    comparison: &comparison,
                    observation: &observation,
                    reached,
                    moved: self.moved,
                    heal_backoff: scene.config.settings.heal_backoff,
                    now: now(),
                };
                operation = self.automate(&scene, &situation, &mut problems);
            }
            None => comparison.doubt(),
        }
        status::record(app, &revisions, Some(&comparison), now());
        status::set_conditions(&mut app.status, problems, now());
        Box::pin(self.release_abandoned_hooks(&scene, app, &observation)).await?;
        if desired.is_some() && operation.is_none() && app.operation.is_none() {
            self.view.iter_mut().for_each(|view| view.narrow(&comparison.resources));
        }
        Ok(operation.map(|operation| (operation, revisions)))
    }

    /// The next trouble is told in its own words.
    fn forget_troubles(&mut self) {
        self.with_sources.reset();
        self.with_cluster.reset();
    }

    /// The cluster cannot be seen. Within its grace, the status stays as it is.
    fn lose_sight(
        &mut self,
        scene: &Scene,
        app: &mut Application,
        revisions: &[String],
        trouble: Trouble,
        grace: Duration,
        mut problems: Vec<Problem>,
    ) {
        let judgement = self.with_cluster.judge(trouble, grace);
        self.recheck_in(judgement.retry_in);
        if let Some(problem) = judgement.problem {
            problems.push(problem);
            self.announce_outage(scene, app);
            status::record(app, revisions, None, now());
            status::set_conditions(&mut app.status, problems, now());
        }
    }

    /// The commits and versions that the spec's sources are at.
    pub(super) async fn revisions(&mut self, app: &Application, fresh: bool) -> Result<Vec<String>, Trouble> {
        let (project, sources) = (app.spec.project_name(), app.spec.all_sources());
        let following = match &mut self.following {
            Some(known) if (&*known.0, &*known.1) == (project, sources) => known,
            outdated => {
                let inbox = self.inbox.clone();
                let wake = move |change| {
                    inbox.wake(match change {
                        Change::Commit { revision } => Cause::Commit(revision),
                        Change::CommitElsewhere { revision } => Cause::CommitElsewhere(revision),
                        Change::Failed => Cause::RepositoryFailed,
                        Change::Recovered => Cause::RepositoryRecovered,
                    });
                };
                let following = self.shard.sources.follow(project, sources, Arc::new(wake));
                outdated.insert((project.to_owned(), sources.to_vec(), following))
            }
        };
        Ok(following.2.revisions(fresh).await?)
    }

    pub(super) async fn desired(
        &mut self,
        scene: &Scene,
        app: &Application,
        revisions: &Result<Vec<String>, Trouble>,
        requested: Option<&str>,
    ) -> Result<Arc<Desired>, Trouble> {
        let revisions = revisions.as_ref().map_err(Trouble::clone)?;
        let order = Order {
            sources: app.spec.all_sources(),
            revisions,
            hard: requested == Some("hard"),
            priority: self.priority(app),
        };
        let desired = self.target.load(&self.shard, scene, app, order).await;
        // An older repo-server gives no marks.
        let footprint = self.target.footprint().filter(|marks| desired.is_ok() && !marks.is_empty());
        self.following.iter().for_each(|(.., following)| following.set_footprint(footprint));
        desired
    }

    async fn observe(
        &mut self,
        scene: &Scene,
        app: &Application,
        desired: Option<Arc<Desired>>,
        fresh: bool,
    ) -> Result<Observation, Trouble> {
        let client = scene.client(app).ok().filter(|_| desired.is_some());
        let desired = match desired {
            Some(desired) => desired,
            None => self.target.last_known(scene, app).await?,
        };
        let (with_hooks, priority) = (lifecycle::running(app).is_some(), self.priority(app));
        let effort = Effort { fresh, probing: client.as_ref() };
        let look = Look {
            scene,
            app,
            desired: &desired,
            uses_capabilities: self.target.uses_capabilities(),
            with_hooks,
            effort,
        };
        let observe = async {
            // An operation that waits has yet to hear of them.
            if !with_hooks {
                self.inbox.forget_objects();
            }
            look.through(&mut self.view, &self.inbox).await
        };
        Ok(in_turn(&self.shard.requests, Some(&scene.cluster.gate), priority, observe).await?.0)
    }

    fn notice_move(&mut self, app: &Application) {
        let compared_to = app.status.sync.as_ref().and_then(|sync| sync.compared_to.as_ref());
        if compared_to.is_some_and(|before| before.destination != app.spec.destination) {
            (self.moved, self.reached) = (true, None);
        }
    }

    /// A new owner works out what the last one knew, or it would take drift for a commit that has yet to be synced.
    async fn notice_arrival(
        &mut self,
        scene: &Scene,
        app: &Application,
        desired: &Desired,
        revisions: &[String],
        comparison: &Comparison,
    ) {
        let is_new_owner = !std::mem::replace(&mut self.has_compared, true) && status::is_about_spec(app);
        let inherited = app.status.sync.as_ref().filter(|sync| is_new_owner && sync.all_revisions() == revisions);
        let inherited = inherited.map(|sync| sync.status);
        if comparison.sync == SyncCode::Synced || inherited == Some(SyncCode::Synced) {
            (self.moved, self.reached) = (false, Some(desired.digest));
        } else if inherited.is_some()
            && let Some(revisions) = last_synced(app).filter(|_| app.spec.automated().is_some())
        {
            let order = Order { sources: app.spec.all_sources(), revisions, hard: false, priority: self.priority(app) };
            self.reached = self.target.clone().load(&self.shard, scene, app, order).await.ok().map(|old| old.digest);
        }
    }

    fn automate(&mut self, scene: &Scene, situation: &Situation, problems: &mut Vec<Problem>) -> Option<Operation> {
        let app = situation.app;
        let windows = scene.obstacle(app).map_or_else(|| scene.windows(app, situation.now), Err);
        let windows = windows
            .map_err(|reason| problems.push(ProblemKind::SyncError.because(format!("Cannot sync: {reason}"))))
            .ok()?;
        if app.operation.is_some() || lifecycle::running(app).is_some() {
            problems.extend(status::reported(&app.status, ProblemKind::SelfHealLoopWarning));
            return None;
        }
        let decision = automation::decide(situation);
        problems.extend(decision.problems);
        self.recheck_in(decision.recheck);
        if decision.operation.is_some() && !windows.allows_automated {
            self.recheck_at(windows.next_change);
            return None;
        }
        decision.operation
    }

    /// A failure is tried again by the next pass.
    async fn release_abandoned_hooks(
        &self,
        scene: &Scene,
        app: &Application,
        observation: &Observation,
    ) -> Result<(), Interrupt> {
        let (None, Some(view), Ok(client)) = (lifecycle::running(self.record.app()), &self.view, scene.client(app))
        else {
            return Ok(());
        };
        for action in abandoned_hooks(observation) {
            if let Err(Halt::Fenced) = writer(app, view, &client, &self.pen).perform(&action).await {
                return Err(Interrupt::Fenced);
            }
        }
        Ok(())
    }
}

/// The revisions of the last operation, if it brought all of the spec's sources into the cluster.
pub(crate) fn last_synced(app: &Application) -> Option<&[String]> {
    let state = app.status.operation_state.as_ref().filter(|state| state.phase == Phase::Succeeded)?;
    let (sync, result) = state.operation.sync.as_ref().zip(state.sync_result.as_ref())?;
    let is_whole = !sync.dry_run && (sync.resources.is_empty() || sync.auto_heal_attempts_count > 0);
    (is_whole && result.all_sources() == app.spec.all_sources()).then(|| result.all_revisions())
}

/// New words for a healthy object are not worth a write.
fn keep_healthy_words(old: &[ResourceStatus], new: &mut [ResourceStatus]) {
    let is_healthy = |each: &ResourceStatus| each.health.as_ref().is_some_and(|it| it.status == HealthCode::Healthy);
    for (old, new) in old.iter().zip(new) {
        if old.health != new.health && is_healthy(old) && is_healthy(new) && old.key() == new.key() {
            new.health.clone_from(&old.health);
        }
    }
}
