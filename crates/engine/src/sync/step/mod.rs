//! The next step of a sync, from its plan, its results so far and the cluster as it is now.

mod batch;
mod ending;
mod pruning;
mod waves;

use std::time::Duration;

use argosy_model::operation::{HookType, Phase, ResultCode};

use super::Request;
use super::checks::{self, Check};
use super::hook::{self, Run};
use super::plan::{Task, Work, plan};
use super::progress::{Job, Progress};
use crate::desired::Desired;
use crate::live::Observation;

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
    if !sync.progress.has_failed() {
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
            if !task.is_hook() || !self.progress.is_running(task) {
                continue;
            }
            match task.live.as_deref().map(|live| (hook::run(live), live.terminating)) {
                // Our finalizer would hold a deleted Job, unfinished, for ever.
                None | Some((Run::Going, true)) => {
                    self.progress.end(task, Phase::Failed, "it was deleted before it ended")
                }
                Some((Run::Succeeded(message), _)) => self.progress.end(task, Phase::Succeeded, message),
                Some((Run::Failed(message), _)) => self.progress.end(task, Phase::Failed, message),
                Some((Run::Going, false)) => {}
            }
        }
    }

    /// `None` if only results changed, so that there may be more to decide.
    fn advance(&mut self) -> Option<Step> {
        let mut pending = self.pending();
        let next = pending.first().copied();
        if let Some(wait) = self.await_hooks(next) {
            return Some(Step::Wait(wait));
        }
        let Some(next) = next else { return Some(self.finish()) };
        if !self.progress.has_failed() {
            let waiting = self.await_earlier(next);
            if self.progress.has_failed() {
                return None;
            } else if waiting.is_some() {
                return waiting.map(Step::Wait);
            }
        }
        pending.retain(|task| task.stage() == next.stage());
        self.start_batch(&pending)
    }

    /// The tasks still to do. After a failure these are the SyncFail hooks, what was deleted to be made anew, and the
    /// other objects of a stage in which an apply was refused: one bad object must not hold back its neighbours.
    fn pending(&self) -> Vec<&'a Task> {
        let failed = self.progress.has_failed();
        let was_refused = |task: &&Task| {
            let result = self.progress.of(task).filter(|_| matches!(task.work, Work::Apply(_)));
            result.is_some_and(|result| result.status == Some(ResultCode::SyncFailed) && result.hook_phase.is_some())
        };
        let open_stage = self.tasks.iter().find(was_refused).map(Task::stage);
        let is_due = |task: &&Task| match task.phase {
            HookType::SyncFail => failed,
            _ if !failed => true,
            _ => {
                matches!(task.work, Work::Apply(_))
                    && (open_stage == Some(task.stage()) || self.progress.cleared.contains(&task.key))
            }
        };
        self.tasks.iter().filter(|task| self.progress.of(task).is_none()).filter(is_due).collect()
    }
}

fn wait(what: &str, tasks: &[&Task], recheck: Option<Duration>) -> Wait {
    let first = tasks.first().map(|task| task.key.to_string()).unwrap_or_default();
    let message = match tasks.len() {
        0 | 1 => format!("{what} {first}"),
        count => format!("{what} {first} and {} more", count - 1),
    };
    Wait { message, recheck, for_kind: false }
}
