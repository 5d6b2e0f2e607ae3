//! Takes a deleted Application through its finalizers.

use std::sync::Arc;
use std::time::Duration;

use argosy_engine::deletion::{self, Stage, Step};
use argosy_engine::desired::Desired;
use argosy_engine::problem::ProblemKind;
use argosy_engine::sync::Outcome;
use argosy_engine::write::Action;
use argosy_engine::{project, status};
use argosy_model::application::{Application, REFRESH_ANNOTATION};
use argosy_model::cluster::DestinationError;

use super::scene::{Scene, writer};
use super::steps::{BREATHER, is_spinning};
use super::target::Look;
use super::{App, Interrupt, Stop, now};
use crate::cluster::{Effort, Writer};
use crate::inbox::Cause;
use crate::queue::{Priority, in_turn};
use crate::trouble::Trouble;

/// A repository that hangs must not hold up a deletion that can do without it.
const RENDER_WAIT: Duration = Duration::from_secs(5);

impl App {
    pub(super) async fn delete(&mut self, mut app: Application) -> Result<(), Interrupt> {
        app.metadata.annotations.remove(REFRESH_ANNOTATION);
        self.show_if_requested(&app, true).await;
        if self.has_no_cluster(&app) {
            deletion::drop_finalizers(&mut app);
        }
        self.inbox.set_attentive(true);
        while let Some((finalizer, stage)) = deletion::stage(&app) {
            let problem = match self.go_through(&app, stage).await {
                Ok(true) => {
                    self.with_writes.reset();
                    app.metadata.finalizers.retain(|each| each != finalizer);
                    status::set_conditions(&mut app.status, Vec::new(), now());
                    self.save(&mut app).await?;
                    continue;
                }
                Ok(false) => break,
                Err(Stop::Interrupt(interrupt)) => return Err(interrupt),
                Err(Stop::Trouble(trouble)) => {
                    let judgement = self.with_writes.judge(trouble, Duration::ZERO);
                    self.recheck_in(judgement.retry_in);
                    judgement.problem
                }
            };
            let problems = problem.map(|problem| ProblemKind::DeletionError.because(problem.message));
            status::set_conditions(&mut app.status, problems.into_iter().collect(), now());
            break;
        }
        self.save(&mut app).await
    }

    /// Its cluster is no longer registered, or it never had one.
    fn has_no_cluster(&self, app: &Application) -> bool {
        match self.config.clusters.resolve(&app.spec.destination) {
            Ok(_) => false,
            Err(_) if app.malformed.is_some() => false,
            Err(DestinationError::NotFound(_)) => true,
            Err(_) => app.status.resources.is_empty() && app.status.history.is_empty(),
        }
    }

    /// Returns whether the stage is over.
    async fn go_through(&mut self, app: &Application, stage: Stage) -> Result<bool, Stop> {
        let scene = self.admit_to_delete(app).map_err(Trouble::lasting)?;
        if let Some(reason) = scene.config.settings.blocking_error() {
            return Err(Trouble::lasting(reason.to_owned()).into());
        }
        let client = scene.client(app).map_err(Trouble::lasting)?;
        let desired = self.desired_for(&scene, app, stage).await?;
        let with_hooks = !matches!(stage, Stage::Cascade(_));
        let mut steps = 0;
        loop {
            self.check_input()?;
            let effort = Effort { fresh: steps == 0, probing: None };
            let look = Look { scene: &scene, app, desired: &desired, uses_capabilities: false, with_hooks, effort };
            let step = async {
                self.inbox.forget_objects();
                let (observation, view) = look.through(&mut self.view, &self.inbox).await?;
                let writer = writer(app, view, &client, &self.pen);
                let step = deletion::next(app, stage, &desired, &observation);
                match &step {
                    Step::Act(actions) => act(&writer, actions).await?,
                    // Only once the back-off is over, or a hook that fails at once would be run in a loop.
                    Step::Failed(_, actions)
                        if self.causes.contains(&Cause::Timer) && steps == 0 && !actions.is_empty() =>
                    {
                        act(&writer, actions).await?;
                    }
                    Step::Failed(message, _) => return Err(Trouble::lasting(message.clone()).into()),
                    Step::Wait | Step::Done => {}
                }
                Ok::<_, Stop>((step, observation.objects.len() + desired.manifests.len()))
            };
            match in_turn(&self.shard.requests, Some(&scene.cluster.gate), Priority::Urgent, step).await? {
                (Step::Done, _) => return Ok(true),
                (Step::Wait, _) => return Ok(false),
                (_, objects) if is_spinning(steps, objects) => {
                    self.recheck_in(BREATHER);
                    return Ok(false);
                }
                _ => steps += 1,
            }
        }
    }

    async fn desired_for(&mut self, scene: &Scene, app: &Application, stage: Stage) -> Result<Arc<Desired>, Trouble> {
        let is_loaded = self.target.is_loaded();
        let load = async {
            // Hooks come from git, so they need all that a sync needs.
            let permitted = project::check(
                &scene.project,
                app,
                &scene.registration,
                &scene.config.namespace,
                &scene.config.repositories,
            );
            permitted.map_err(|reasons| Trouble::lasting(reasons.join("; ")))?;
            if let Some(reason) = scene.obstacle(app) {
                return Err(Trouble::lasting(reason));
            }
            let revisions = self.revisions(app, false).await;
            self.desired(scene, app, &revisions, None).await
        };
        match stage {
            Stage::Hooks(_) | Stage::Cleanup(_) => return load.await,
            Stage::Cascade(_) if is_loaded => drop(load),
            Stage::Cascade(_) => drop(tokio::time::timeout(RENDER_WAIT, load).await),
        }
        self.target.last_known(scene, app).await
    }
}

async fn act(writer: &Writer<'_>, actions: &[Action]) -> Result<(), Stop> {
    let mut failure = None;
    let note = |index: usize, outcome| {
        if let Outcome::Failed(reason) | Outcome::Immutable(reason) | Outcome::Kept(reason) = outcome {
            failure.get_or_insert_with(|| format!("{}: {reason}", actions[index].key()));
        }
    };
    writer.perform_all(actions, note).await?;
    failure.map_or(Ok(()), |failure| Err(Trouble::lasting(failure).into()))
}
