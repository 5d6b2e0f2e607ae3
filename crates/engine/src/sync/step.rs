//! The next step of a sync, from its plan, its results so far and the cluster as it is now.

use std::time::Duration;

use argosy_model::operation::{HookType, Phase, ResultCode};
use argosy_model::status::HealthCode;

use super::checks::{self, Check};
use super::hook::{self, Run, Start};
use super::plan::{Task, Work, plan};
use super::progress::{Job, Outcome, Progress, Purpose};
use super::{Request, is_approved};
use crate::desired::Desired;
use crate::kinds::{holds_others, is_built_in};
use crate::live::Observation;
use crate::options::{Consent, Propagation};
use crate::problem::some_of;
use crate::write::Action;

/// How long a kind may take to be served, or an object to go, before its task fails.
const PATIENCE_FOR_KIND: Duration = Duration::from_secs(30);
const PATIENCE_FOR_DELETION: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub enum Step {
    /// Dry-run these, and create the namespace, before anything else.
    Check(Vec<Check>),
    /// Do these concurrently, record their outcomes, and ask again.
    Act(Vec<Job>),
    /// Store the results, and ask again.
    Store,
    Wait(Wait),
    Finish(Phase, String),
}

#[derive(Debug, Default)]
pub struct Wait {
    pub message: String,
    /// Ask again after this long, even if nothing changes.
    pub recheck: Option<Duration>,
    /// No event will tell when this wait is over: only discovery can.
    pub for_kind: bool,
}

pub fn next(request: &Request, desired: &Desired, observation: &Observation, progress: &mut Progress) -> Step {
    let tasks = plan(request, desired, observation, progress);
    let mut sync = Sync { request, observation, tasks: &tasks, progress };
    sync.follow_hooks();
    if request.terminating {
        return sync.terminate();
    }
    if sync.progress.failures().next().is_none() {
        checks::refuse_impossible(&tasks, observation, sync.progress);
    }
    if !sync.progress.checked {
        return match sync.failure_message() {
            Some(message) => Step::Finish(Phase::Failed, message),
            None => Step::Check(checks::dry_runs(request, &tasks, observation)),
        };
    }
    if request.sync.dry_run {
        return sync.pretend();
    }
    loop {
        if let Some(step) = sync.advance() {
            return step;
        }
    }
}

/// Whether a sync passes over an object that is in sync. One that a person asks for applies it all the same,
/// unless that would take it over from client-side apply with no real change.
pub(super) fn needs_no_write(request: &Request, task: &Task, observation: &Observation) -> bool {
    let (Some(manifest), Some(live)) = (task.manifest(), &task.live) else { return false };
    task.is_in_sync()
        && task.options.replace != Some(true)
        && (manifest.ignored.is_empty() || task.options.respects_ignored())
        && (observation.is_ours(live) || task.key.is_crd())
        && (request.state.operation.initiated_by.automated || live.needs_migration)
}

struct Sync<'a> {
    request: &'a Request<'a>,
    observation: &'a Observation,
    tasks: &'a [Task],
    progress: &'a mut Progress,
}

impl<'a> Sync<'a> {
    /// Adopts the hooks that this run made but did not record, and notes those that have ended.
    fn follow_hooks(&mut self) {
        for task in self.tasks {
            self.progress.note_images(task);
            if task.started().is_some() && self.progress.of(task).is_none() {
                self.progress.applied(task, "created");
                self.progress.checked = true;
            }
            if task.is_hook() && self.progress.is_running(task) {
                match task.live.as_deref().map(hook::run) {
                    None => self.progress.end(task, Phase::Failed, "it was deleted before it ended"),
                    Some(Run::Succeeded(message)) => self.progress.end(task, Phase::Succeeded, message),
                    Some(Run::Failed(message)) => self.progress.end(task, Phase::Failed, message),
                    Some(Run::Going) => {}
                }
            }
        }
    }

    /// `None` if only results changed, so that there may be more to decide.
    fn advance(&mut self) -> Option<Step> {
        let failure = self.failure_message();
        let mut pending = self.pending();
        let next = pending.first().copied();
        let hooks = self.tasks.iter().filter(|task| task.is_hook() && self.progress.is_running(task));
        let hooks: Vec<_> = hooks.filter(|hook| next.is_none_or(|next| hook.stage() < next.stage())).collect();
        if !hooks.is_empty() {
            return Some(Step::Wait(wait("waiting for completion of hook", &hooks, None)));
        }
        let Some(next) = next else {
            return Some(match failure {
                Some(message) => self.conclude(Phase::Failed, message),
                None => self.conclude(Phase::Succeeded, "successfully synced (all tasks run)".into()),
            });
        };
        if failure.is_none() {
            let waiting = self.await_earlier(next);
            if self.progress.failures().next().is_some() {
                return None;
            } else if waiting.is_some() {
                return waiting.map(Step::Wait);
            }
        }
        pending.retain(|task| task.stage() == next.stage());
        self.start_batch(&pending)
    }

    /// The tasks still to do. After a failure these are the SyncFail hooks, and the other objects of a stage
    /// in which an apply was refused: one object that can never be applied must not hold back its neighbours.
    fn pending(&self) -> Vec<&'a Task> {
        let failed = self.progress.failures().any(|result| result.sync_phase != Some(HookType::SyncFail));
        let was_refused = |task: &&Task| {
            let result = self.progress.of(task).filter(|_| matches!(task.work, Work::Apply(_)));
            result.is_some_and(|result| result.status == Some(ResultCode::SyncFailed) && result.hook_phase.is_some())
        };
        let open_stage = self.tasks.iter().find(was_refused).map(Task::stage);
        let is_due = |task: &&Task| match task.phase {
            HookType::SyncFail => failed,
            _ => !failed || matches!(task.work, Work::Apply(_)) && open_stage == Some(task.stage()),
        };
        self.tasks.iter().filter(|task| self.progress.of(task).is_none()).filter(is_due).collect()
    }

    /// Earlier stages must be healthy, and what they pruned gone.
    fn await_earlier(&mut self, next: &Task) -> Option<Wait> {
        let (mut unhealthy, mut lingering, mut recheck) = (Vec::new(), Vec::new(), None);
        for task in self.tasks.iter().take_while(|task| task.batch() < next.batch()) {
            let earlier = task.stage() < next.stage();
            if self.progress.of(task).is_some_and(|result| result.status == Some(ResultCode::Pruned)) {
                // A CRD is only pruned once it has no objects left.
                if earlier || matches!(next.work, Work::Prune) && next.key.is_crd() {
                    lingering.push(task);
                }
            } else if earlier && self.progress.is_running(task) {
                let Some(live) = &task.live else {
                    self.progress.end(task, Phase::Failed, "it was deleted while the sync waited for it");
                    continue;
                };
                let changed_custom = !is_built_in(&task.key.group) && !self.progress.unchanged.contains(&task.key);
                let delay = self.request.wave_delay.saturating_sub(self.request.quiet_for);
                match (&live.health, live.caught_up) {
                    (Some(_), Some(false)) if changed_custom => unhealthy.push(task),
                    (_, Some(false) | None) if changed_custom && !delay.is_zero() => {
                        recheck = Some(delay);
                        unhealthy.push(task);
                    }
                    (None, _) => self.progress.end(task, Phase::Succeeded, ""),
                    (Some(health), _) => match health.status {
                        HealthCode::Healthy => self.progress.end(task, Phase::Succeeded, &health.message),
                        HealthCode::Degraded => self.progress.end(task, Phase::Failed, &health.message),
                        _ => unhealthy.push(task),
                    },
                }
            }
        }
        if !unhealthy.is_empty() {
            Some(wait("waiting for healthy state of", &unhealthy, recheck))
        } else {
            (!lingering.is_empty()).then(|| wait("waiting for deletion of", &lingering, None))
        }
    }

    /// Tasks that must wait are passed over, so that they hold up nothing else of their stage.
    fn start_batch(&mut self, stage: &[&'a Task]) -> Option<Step> {
        let unconfirmed: Vec<_> = stage.iter().copied().filter(|task| self.needs_confirmation(task)).collect();
        if !unconfirmed.is_empty() {
            return Some(Step::Wait(wait("waiting for pruning confirmation of", &unconfirmed, None)));
        }
        let (mut going, mut unserved) = (Vec::new(), Vec::new());
        for batch in stage.chunk_by(|a, b| a.batch() == b.batch()) {
            let (mut jobs, mut decided) = (Vec::new(), false);
            for task in batch.iter().copied() {
                let job = |action, purpose| Job { task: task.clone(), action, purpose };
                match self.first_move(task) {
                    Move::Do(action, purpose) => jobs.push(job(action, purpose)),
                    Move::AwaitDeletion => going.push(task),
                    Move::AwaitKind => unserved.push(task),
                    Move::Decided => decided = true,
                }
            }
            if jobs.iter().any(|job| job.purpose == Purpose::Prepare) && self.progress.has_unstored_hook {
                return Some(Step::Store);
            } else if !jobs.is_empty() {
                return Some(Step::Act(jobs));
            } else if decided {
                return None;
            } else if going.iter().any(|task| task.is_hook()) {
                // What follows may need this hook, as a Job needs its ServiceAccount.
                break;
            }
        }
        let left = |patience: Duration| Some(patience.saturating_sub(self.request.quiet_for));
        Some(Step::Wait(if unserved.is_empty() {
            wait("waiting for deletion of", &going, left(PATIENCE_FOR_DELETION))
        } else {
            Wait { for_kind: true, ..wait("waiting for the cluster to serve", &unserved, left(PATIENCE_FOR_KIND)) }
        }))
    }

    fn first_move(&mut self, task: &Task) -> Move {
        let Some(write) = task.write() else { return self.prune(task) };
        if let Some(reason) = &write.manifest.forbidden {
            self.progress.fail(task, reason);
            return Move::Decided;
        }
        let recreate = task.options.force == Some(true) && task.options.replace == Some(true)
            || self.progress.to_recreate.contains(&task.key);
        let start = match task.target() {
            _ if task.is_hook() && !recreate => hook::start(task, self.observation),
            Some(old) if old.live.terminating => Start::Clear(old.removal(Propagation::Foreground)),
            Some(old) if recreate && self.observation.is_ours(&old.live) && !holds_others(&task.key) => {
                Start::Clear(old.removal(Propagation::Background))
            }
            _ => Start::Write,
        };
        let failure = match start {
            Start::Impossible(reason) => reason.to_owned(),
            Start::Clear(Some(action)) => return Move::Do(action, Purpose::Prepare),
            Start::Clear(None) if self.request.quiet_for < PATIENCE_FOR_DELETION => return Move::AwaitDeletion,
            Start::Clear(None) => "the object is being deleted, and its finalizers hold it".to_owned(),
            Start::Write if needs_no_write(self.request, task, self.observation) => {
                let job = Job { task: task.clone(), action: Action::Write(write), purpose: Purpose::Perform };
                self.progress.record(&job, Outcome::Unchanged);
                return Move::Decided;
            }
            Start::Write if self.observation.serves(&write.manifest) => {
                return Move::Do(Action::Write(write), Purpose::Perform);
            }
            Start::Write if self.request.quiet_for < PATIENCE_FOR_KIND => return Move::AwaitKind,
            Start::Write => checks::not_served(task),
        };
        self.progress.fail(task, &failure);
        Move::Decided
    }

    fn prune(&mut self, task: &Task) -> Move {
        let (status, message) = match (self.reason_to_keep(task), task.target()) {
            (Some(reason), _) => (ResultCode::PruneSkipped, reason),
            (None, Some(target)) if !target.live.terminating => {
                return Move::Do(
                    Action::Delete(target, task.options.propagation.unwrap_or_default()),
                    Purpose::Perform,
                );
            }
            (None, _) => (ResultCode::Pruned, "pruned"),
        };
        self.progress.set(task, status, Some(Phase::Succeeded), message);
        Move::Decided
    }

    fn reason_to_keep(&self, task: &Task) -> Option<&'static str> {
        let holds_wanted = || {
            let mut wanted = self.observation.objects.iter().filter(|(_, object)| object.manifest.is_some());
            wanted.any(|(key, _)| key.namespace == task.key.name)
        };
        let spec = &self.request.app.spec;
        let is_managed =
            spec.sync_policy.managed_namespace_metadata.is_some() && task.key.name == spec.destination.namespace;
        if !self.request.sync.prune {
            Some("ignored (requires pruning)")
        } else if task.options.prune == Some(Consent::Refused) {
            Some("ignored (no prune)")
        } else if task.key.is_namespace() && (is_managed || holds_wanted()) {
            Some("ignored (the application still uses this namespace)")
        } else {
            None
        }
    }

    fn needs_confirmation(&self, task: &Task) -> bool {
        matches!(task.work, Work::Prune)
            && task.options.prune == Some(Consent::OnConfirmation)
            && self.reason_to_keep(task).is_none()
            && !is_approved(self.request.app, self.request.state.started_at)
    }

    /// The results of a dry sync, whose checks have been made.
    fn pretend(&mut self) -> Step {
        for task in self.tasks {
            let (status, message) = match task.work {
                _ if self.progress.of(task).is_some() || task.phase == HookType::SyncFail => continue,
                Work::Prune => match self.reason_to_keep(task) {
                    Some(reason) => (ResultCode::PruneSkipped, reason),
                    None => (ResultCode::Pruned, "pruned (dry run)"),
                },
                _ if task.is_in_sync() => (ResultCode::Synced, "unchanged (dry run)"),
                _ if task.live.is_some() => (ResultCode::Synced, "configured (dry run)"),
                _ => (ResultCode::Synced, "created (dry run)"),
            };
            self.progress.set(task, status, Some(Phase::Succeeded), message);
        }
        match self.failure_message() {
            Some(message) => Step::Finish(Phase::Failed, message),
            None => Step::Finish(Phase::Succeeded, "successfully synced (dry run)".into()),
        }
    }

    fn terminate(&mut self) -> Step {
        for task in self.tasks.iter().filter(|task| task.is_hook()) {
            if self.progress.is_running(task) {
                self.progress.end(task, Phase::Failed, "Terminated");
            }
        }
        self.conclude(Phase::Failed, "Operation terminated".into())
    }

    /// Applies the hooks' delete policies, once their results are stored.
    fn conclude(&mut self, phase: Phase, message: String) -> Step {
        let tidy = |task: &Task| {
            let live = task.live.as_ref().filter(|live| !self.progress.untidy.contains(&live.uid))?;
            self.progress.of(task).filter(|result| result.hook_phase.is_some() && !self.request.sync.dry_run)?;
            let unfinished = matches!(hook::run(live), Run::Going);
            let action = hook::tidy(task, self.observation, phase == Phase::Succeeded, unfinished)?;
            Some(Job { task: task.clone(), action, purpose: Purpose::Tidy })
        };
        let mut jobs: Vec<_> = self.tasks.iter().filter_map(tidy).collect();
        jobs.sort_by(|a, b| a.task.key.cmp(&b.task.key));
        jobs.dedup_by(|a, b| a.task.key == b.task.key);
        match jobs.is_empty() {
            true => Step::Finish(phase, message),
            false if self.progress.has_unstored_hook => Step::Store,
            false => Step::Act(jobs),
        }
    }

    fn failure_message(&self) -> Option<String> {
        let mut failures = self.progress.failures().peekable();
        let lead = match failures.peek()?.hook_phase {
            None => "one or more synchronization tasks are not valid",
            Some(_) => "one or more synchronization tasks completed unsuccessfully",
        };
        let reasons = some_of(failures.map(|result| format!("{}: {}", result.key(), result.message)), "; ");
        Some(format!("{lead}: {reasons}"))
    }
}

enum Move {
    Do(Action, Purpose),
    AwaitDeletion,
    AwaitKind,
    /// The task has its result, with no request.
    Decided,
}

fn wait(what: &str, tasks: &[&Task], recheck: Option<Duration>) -> Wait {
    let first = tasks.first().map(|task| task.key.to_string()).unwrap_or_default();
    let message = match tasks.len() {
        0 | 1 => format!("{what} {first}"),
        count => format!("{what} {first} and {} more", count - 1),
    };
    Wait { message, recheck, for_kind: false }
}
