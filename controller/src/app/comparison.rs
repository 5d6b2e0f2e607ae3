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
use argosy_model::operation::Operation;
use argosy_model::status::SyncCode;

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
                status::record(app, &[], None, now());
                status::set_conditions(&mut app.status, problems, now());
                return Ok(None);
            }
        };
        let is_awaited = requested.is_some() || !status::is_about_spec(app) || self.causes.contains(&Cause::Connection);
        let grace = if is_awaited { Duration::ZERO } else { scene.config.settings.outage_grace };

        let revisions = self.revisions(app, requested.is_some()).await;
        if let Err(trouble) = discover(&scene, requested.as_ref().map(|_| Duration::ZERO)).await {
            self.lose_sight(&scene, app, &revisions.unwrap_or_default(), trouble, grace, Vec::new());
            return Ok(None);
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
        let mut operation = None;
        match &desired {
            Some(desired) => {
                problems.extend(desired.warnings.iter().cloned());
                status::record_source_types(app, &self.target.source_types());
                keep_hook_finalizers(app, desired);
                self.notice_arrival(app, desired, &revisions, &comparison);
                let reached = self.reached == Some(desired.digest);
                let situation = Situation {
                    app,
                    revisions: &revisions,
                    comparison: &comparison,
                    observation: &observation,
                    reached,
                    moved: self.moved,
                    now: now(),
                };
                operation = self.automate(&scene, &situation, &mut problems);
            }
            None => comparison.doubt(),
        }
        status::record(app, &revisions, Some(&comparison), now());
        status::set_conditions(&mut app.status, problems, now());
        self.release_abandoned_hooks(&scene, app, &observation).await?;
        Ok(operation.map(|operation| (operation, revisions)))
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
        self.target.load(&self.shard, scene, app, order).await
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

    fn notice_arrival(&mut self, app: &Application, desired: &Desired, revisions: &[String], comparison: &Comparison) {
        let was_synced = self.causes.contains(&Cause::Adopted)
            && status::is_about_spec(app)
            && app
                .status
                .sync
                .as_ref()
                .is_some_and(|sync| sync.status == SyncCode::Synced && sync.all_revisions() == revisions);
        let is_new_revision = app.status.sync.as_ref().is_some_and(|sync| sync.all_revisions() != revisions);
        if comparison.sync == SyncCode::Synced || was_synced {
            (self.moved, self.reached) = (false, Some(desired.digest));
        } else if is_new_revision && !app.spec.automated().is_some_and(|policy| policy.self_heal) {
            // With no self-heal, drift lasts until the next commit, whatever that changes.
            self.reached = None;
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
        let (None, Some(view), Ok(client)) = (lifecycle::running(&self.record.app), &self.view, scene.client(app))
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
