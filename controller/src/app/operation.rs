//! An operation from its request to its end: whether it may run, what it syncs, and how an attempt turns out.

use std::time::Duration;

use argosy_engine::project;
use argosy_engine::sync::{Progress, lifecycle};
use argosy_model::application::Application;
use argosy_model::operation::{Operation, OperationState, Phase};
use tokio::time::Instant;

use super::executor::Executor;
use super::scene::Scene;
use super::target::Target;
use super::{App, Interrupt, Stop, now};
use crate::cluster::View;
use crate::inbox::Cause;
use crate::trouble::Trouble;

const TERMINATED: &str = "Operation terminated";

/// One attempt in progress. Only what it has stored outlives this shard.
pub(super) struct Run {
    pub(super) id: String,
    retry_count: u32,
    pub(super) progress: Progress,
    pub(super) quiet_since: Instant,
    pub(super) has_looked: bool,
    pub(super) target: Target,
    /// Only while its manifests are other than the spec's.
    pub(super) view: Option<View>,
}

pub(super) enum Standing {
    /// With no message, the last one stays.
    Waiting(Option<String>, Option<Duration>),
    Ended(Phase, String),
    /// Another attempt would end the same way.
    Refused(Phase, String),
}

impl App {
    pub(super) fn start_automated(&mut self, app: &mut Application, operation: Operation, revisions: &[String]) {
        start(app, operation);
        lifecycle::begin_attempt(app, app.spec.all_sources().to_vec().as_slice(), revisions);
    }

    /// Takes the operation as far as it goes, if there is one. Returns whether it has ended.
    pub(super) async fn operate(&mut self, app: &mut Application) -> Result<bool, Interrupt> {
        let is_deleted = app.metadata.deletion_timestamp.is_some();
        if let Some(operation) = app.operation.clone().filter(|_| lifecycle::running(app).is_none() && !is_deleted) {
            start(app, operation);
        }
        let Some(state) = lifecycle::running(app) else {
            self.rest(app);
            return Ok(false);
        };
        let deadline = self.config.settings.sync_timeout.and_then(|timeout| state.started_at.checked_add(timeout).ok());
        let is_overdue = deadline.is_some_and(|deadline| now() > deadline);
        let terminating = state.phase == Phase::Terminating || app.operation.is_none() || is_deleted || is_overdue;
        self.inbox.set_attentive(true);
        let standing = match self.attempt(app, terminating).await {
            Ok(standing) => {
                self.with_writes.reset();
                standing
            }
            Err(Stop::Interrupt(interrupt)) => return Err(interrupt),
            Err(Stop::Trouble(_)) if terminating => Standing::Refused(Phase::Failed, TERMINATED.to_owned()),
            Err(Stop::Trouble(Trouble { problem, away_since: None })) => Standing::Ended(Phase::Error, problem.message),
            Err(Stop::Trouble(outage)) => {
                let judgement = self.with_writes.judge(outage, Duration::ZERO);
                Standing::Waiting(
                    judgement.problem.map(|problem| format!("waiting to try again: {}", problem.message)),
                    Some(judgement.retry_in),
                )
            }
        };
        self.note_results(app);
        match standing {
            Standing::Waiting(message, recheck) => {
                app.status.operation_state.iter_mut().zip(message).for_each(|(state, message)| state.message = message);
                self.recheck_in(recheck);
            }
            Standing::Ended(phase, message) | Standing::Refused(phase, message) if is_overdue => {
                let message = format!("{message}, triggered by controller sync timeout");
                lifecycle::conclude(app, phase, &message, false, now());
            }
            Standing::Ended(phase, message) => lifecycle::conclude(app, phase, &message, !terminating, now()),
            Standing::Refused(phase, message) => lifecycle::conclude(app, phase, &message, false, now()),
        }
        let Some(state) = lifecycle::running(app) else {
            Executor::clear(app);
            self.inbox.set_attentive(false);
            return Ok(true);
        };
        if state.finished_at.is_some() && self.due.is_none() {
            self.recheck_in(lifecycle::retry_in(state, now()).unwrap_or_default());
        }
        // The start is stored without its fraction of a second.
        self.recheck_at(deadline.and_then(|deadline| deadline.checked_add(Duration::from_secs(1)).ok()));
        Ok(false)
    }

    fn rest(&mut self, app: &mut Application) {
        self.run = None;
        self.inbox.set_attentive(false);
        Executor::clear(app);
    }

    async fn attempt(&mut self, app: &mut Application, terminating: bool) -> Result<Standing, Stop> {
        let is_inherited = Executor::of(app).is_none() && lifecycle::running(self.record.app()).is_some();
        let id = self.take_charge(app);
        let state = running(app).clone();
        let retry_count = state.retry_count;
        self.run.take_if(|run| (&run.id, run.retry_count) != (&id, retry_count));
        if let Some(reason) = refusal(&state.operation) {
            return Ok(Standing::Refused(Phase::Error, reason.to_owned()));
        }
        // Until Argo CD has a result, what it has stored may be a branch and not a commit.
        let is_unresolved = is_inherited && state.sync_result.iter().all(|result| result.resources.is_empty());
        let is_between_attempts = is_unresolved || lifecycle::is_between_attempts(&state);
        if is_between_attempts && terminating {
            return Ok(Standing::Refused(Phase::Failed, TERMINATED.to_owned()));
        } else if let Some(delay) = lifecycle::retry_in(&state, now()) {
            return Ok(Standing::Waiting(None, Some(delay)));
        }

        let scene = self.admit(app).map_err(|problems| {
            Trouble::lasting(problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; "))
        })?;
        let client = scene.obstacle(app).map_or_else(|| scene.client(app), Err).map_err(Trouble::lasting)?;
        for source in lifecycle::targets(app, &state).0 {
            project::permits_source(&scene.project, &source.repo_url, &scene.config.repositories)
                .map_err(Trouble::lasting)?;
        }
        let blocked = || Ok(Standing::Waiting(Some("Sync operation blocked by sync window".to_owned()), None));
        if !terminating && self.awaits_window(&scene, app, &state).map_err(Trouble::lasting)? {
            return blocked();
        }
        if is_between_attempts {
            Box::pin(self.begin_attempt(app, &state)).await?;
        }
        // Nothing is done to the cluster for an operation that is not on record as ours.
        self.save(app).await?;
        self.moved = false;
        // In a rollout, that write may have waited long for its turn.
        if !terminating && self.awaits_window(&scene, app, &state).map_err(Trouble::lasting)? {
            return blocked();
        }
        let results = running(app).sync_result.as_ref().map_or(&[][..], |result| &result.resources);
        self.run.get_or_insert_with(|| {
            let (progress, target) = (Progress::resume(results), self.target.clone());
            let quiet_since = Instant::now();
            Box::new(Run { id, retry_count, progress, quiet_since, has_looked: false, target, view: None })
        });
        self.take_steps(&scene, app, &client, terminating).await
    }

    fn awaits_window(&mut self, scene: &Scene, app: &Application, state: &OperationState) -> Result<bool, String> {
        let is_open = |windows: project::Windows| match state.operation.initiated_by.automated {
            true => windows.allows_automated,
            false => windows.allows_manual,
        };
        let windows = scene.windows(app, now())?;
        let may_run = is_open(windows) || windows.allows_overrun && is_open(scene.windows(app, state.started_at)?);
        if !may_run {
            self.recheck_at(windows.next_change);
        }
        Ok(!may_run)
    }

    async fn begin_attempt(&mut self, app: &mut Application, state: &OperationState) -> Result<(), Trouble> {
        let (sources, targets) = lifecycle::targets(app, state);
        let sources = sources.to_vec();
        let revisions = if sources == app.spec.all_sources() && targets.iter().all(String::is_empty) {
            self.revisions(app, true).await?
        } else {
            let revisions = self.shard.sources.resolve(app.spec.project_name(), &sources, targets).await?;
            // The commit may be newer than the last poll, and automation would then sync back to the older one.
            if self.causes.contains(&Cause::Operation) {
                let _ = self.revisions(app, true).await;
            }
            revisions
        };
        self.run = None;
        lifecycle::begin_attempt(app, &sources, &revisions);
        Ok(())
    }

    pub(super) fn note_results(&self, app: &mut Application) {
        let result = app.status.operation_state.as_mut().and_then(|state| state.sync_result.as_mut());
        if let (Some(run), Some(result)) = (&self.run, result) {
            result.resources = run.progress.results().to_vec();
        }
    }
}

fn start(app: &mut Application, operation: Operation) {
    Executor::clear(app);
    lifecycle::start(app, operation, now());
}

pub(super) fn running(app: &Application) -> &OperationState {
    app.status.operation_state.as_ref().expect("an operation is in progress")
}

fn refusal(operation: &Operation) -> Option<&'static str> {
    match &operation.sync {
        None => Some("invalid operation request: no operation specified"),
        Some(sync) if !sync.manifests.is_empty() => {
            Some("operation.sync.manifests is not supported: they would bypass the project's sourceRepos")
        }
        Some(_) => None,
    }
}
