//! Carries out the steps of a sync, until it has to wait or has ended.

use std::time::Duration;

use argosy_engine::desired::Desired;
use argosy_engine::live::Lens;
use argosy_engine::options::Options;
use argosy_engine::sync::{self, Check, Job, Progress, Request, Step};
use argosy_engine::write;
use argosy_kubernetes::Client;
use argosy_model::application::Application;
use argosy_model::resource::ResourceKey;
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::operation::{Standing, running};
use super::scene::{Scene, writer};
use super::target::{Look, Order};
use super::{App, Stop};
use crate::cluster::{Effort, Halt, WRITES_AT_ONCE, Writer};
use crate::queue::{Priority, in_turn};

/// A new CRD is usually served sooner, which saves a write that says that the sync is waiting.
const LINGER: Duration = Duration::from_secs(2);
const KIND_CHECK: Duration = Duration::from_millis(100);
/// For a sync or a deletion that [`is_spinning`].
pub(super) const BREATHER: Duration = Duration::from_secs(2);

/// Far more steps than objects, as when they keep changing meanwhile.
pub(super) fn is_spinning(steps: usize, objects: usize) -> bool {
    steps > 16 + 8 * objects
}

impl App {
    pub(super) async fn take_steps(
        &mut self,
        scene: &Scene,
        app: &mut Application,
        client: &Client,
        terminating: bool,
    ) -> Result<Standing, Stop> {
        let mut steps = 0;
        loop {
            self.check_input()?;
            let (step, objects) = self.take_step(scene, app, client, terminating).await?;
            let run = self.run.as_mut().expect("an attempt has begun");
            match step {
                Step::Finish(phase, message) => return Ok(Standing::Ended(phase, message)),
                Step::Wait(wait) if wait.for_kind && run.quiet_since.elapsed() < LINGER => {
                    tokio::time::sleep(KIND_CHECK).await;
                    continue;
                }
                Step::Wait(wait) => return Ok(Standing::Waiting(Some(wait.message), wait.recheck)),
                Step::Store => {
                    self.note_results(app);
                    self.save(app).await?;
                    self.run.iter_mut().for_each(|run| run.progress.mark_stored());
                }
                Step::Check(_) | Step::Act(_) => {}
            }
            steps += 1;
            if is_spinning(steps, objects) {
                return Ok(Standing::Waiting(None, Some(BREATHER)));
            }
        }
    }

    /// Returns the step, done if it was a matter of the cluster, and the number of objects.
    async fn take_step(
        &mut self,
        scene: &Scene,
        app: &Application,
        client: &Client,
        terminating: bool,
    ) -> Result<(Step, usize), Stop> {
        let (run, state) = (self.run.as_mut().expect("an attempt has begun"), running(app));
        let (sync, result) =
            state.operation.sync.as_ref().zip(state.sync_result.as_ref()).expect("an attempt has begun");
        let order = Order {
            sources: result.all_sources(),
            revisions: result.all_revisions(),
            hard: false,
            priority: Priority::Urgent,
        };
        let desired = run.target.load(&self.shard, scene, app, order).await?;
        self.reached.take_if(|reached| *reached != desired.digest && !sync.dry_run);
        let view = match self.target.has(&desired) || !self.target.is_loaded() {
            true => &mut self.view,
            false => &mut run.view,
        };
        // A kind that is polled may be out of date.
        let fresh = !std::mem::replace(&mut run.has_looked, true);
        let effort = Effort { fresh, probing: None };
        let look = Look {
            scene,
            app,
            desired: &desired,
            uses_capabilities: run.target.uses_capabilities(),
            with_hooks: true,
            effort,
        };
        let step = async {
            self.inbox.forget_objects();
            let (observation, view) = look.through(view, &self.inbox).await?;
            let (quiet_for, wave_delay) = (run.quiet_since.elapsed(), scene.config.settings.wave_delay);
            let request = Request { app, state, sync, id: &run.id, terminating, quiet_for, wave_delay };
            let step = sync::next(&request, &desired, &observation, &mut run.progress);
            let writer = writer(app, view, client, &self.pen);
            match &step {
                Step::Check(checks) => {
                    if check(&writer, checks, sync.dry_run, &mut run.progress).await? {
                        Box::pin(create_namespace(&writer, scene, &request, &desired, &mut run.progress)).await?;
                    }
                    run.progress.mark_checked();
                }
                Step::Act(jobs) => {
                    let acted = act(&writer, jobs, &mut run.progress).await;
                    run.quiet_since = Instant::now();
                    acted?;
                }
                Step::Store | Step::Wait(_) | Step::Finish(..) => {}
            }
            Ok((step, observation.objects.len() + desired.manifests.len()))
        };
        in_turn(&self.shard.requests, Some(&scene.cluster.gate), Priority::Urgent, step).await
    }
}

/// Returns whether all passed.
async fn check(
    writer: &Writer<'_>,
    checks: &[Check],
    is_dry_sync: bool,
    progress: &mut Progress,
) -> Result<bool, Halt> {
    let dry_runs =
        (0..checks.len()).map(|index| async move { (&checks[index], writer.check(&checks[index], is_dry_sync).await) });
    let mut answers = stream::iter(dry_runs).buffered(WRITES_AT_ONCE);
    let mut refusals = Vec::new();
    while let Some((check, answer)) = answers.next().await {
        refusals.extend(answer?.map(|reason| (check, reason)));
    }
    refusals.iter().for_each(|(check, reason)| progress.refuse(&check.task, reason));
    Ok(refusals.is_empty())
}

async fn act(writer: &Writer<'_>, jobs: &[Job], progress: &mut Progress) -> Result<(), Halt> {
    writer
        .perform_all(jobs.iter().map(|job| &job.action), |index, outcome| progress.record(&jobs[index], outcome))
        .await
}

async fn create_namespace(
    writer: &Writer<'_>,
    scene: &Scene,
    request: &Request<'_>,
    desired: &Desired,
    progress: &mut Progress,
) -> Result<(), Halt> {
    let (spec, sync) = (&request.app.spec, request.sync);
    let (name, policy) = (&spec.destination.namespace, &spec.sync_policy);
    let key = ResourceKey::new("", "Namespace", "", name);
    let is_asked_for =
        [&sync.sync_options, &policy.sync_options].into_iter().any(|words| Options::of(words).creates_namespace());
    if !is_asked_for || name.is_empty() || desired.manifests.iter().any(|manifest| manifest.key == key) {
        return Ok(());
    }
    let live = writer.namespace(name).await?;
    let exists = live.is_some();
    if exists && policy.managed_namespace_metadata.is_none() {
        return Ok(());
    }
    let owner = live.as_ref().and_then(|live| Lens::new(&scene.config.settings).claimant(&key.group_kind(), live));
    let as_guest = owner.is_some_and(|owner| owner != scene.instance);
    let outcome = match scene.permits(&key) {
        Ok(()) => writer.apply_namespace(name, &write::namespace(spec), as_guest, sync.dry_run).await?,
        refused => refused,
    };
    progress.record_namespace(
        name,
        outcome.as_ref().map(|()| if exists { "configured" } else { "created" }).map_err(String::as_str),
    );
    Ok(())
}
