//! The ways in which a sync ends.

use argosy_model::operation::{HookType, Phase, ResultCode};

use super::{Step, Sync};
use crate::options::Options;
use crate::problem::some_of;
use crate::sync::hook::{self, Run};
use crate::sync::plan::{Task, Work};
use crate::sync::progress::{Job, Purpose};

impl Sync<'_> {
    /// The results of a dry sync, whose checks have been made.
    pub(super) fn pretend(&mut self) -> Step {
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

    pub(super) fn terminate(&mut self) -> Step {
        for task in self.tasks.iter().filter(|task| task.is_hook()) {
            if self.progress.is_running(task) {
                self.progress.end(task, Phase::Failed, "Terminated");
            }
        }
        self.conclude(Phase::Failed, "Operation terminated".into())
    }

    pub(super) fn finish(&mut self) -> Step {
        match self.failure_message() {
            Some(message) => self.conclude(Phase::Failed, message),
            None => self.conclude(Phase::Succeeded, format!("successfully synced (all tasks run){}", self.unheeded())),
        }
    }

    /// Names the unknown options of the operation alone. Those of the spec have a condition.
    fn unheeded(&self) -> String {
        let of_spec = &self.request.app.spec.sync_policy.sync_options;
        let own = self.request.sync.sync_options.iter().filter(|word| !of_spec.contains(word));
        match some_of(own.filter(|word| !Options::is_known(word)), ", ").as_str() {
            "" => String::new(),
            words => format!(". Unknown sync options had no effect: {words}"),
        }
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

    pub(super) fn failure_message(&self) -> Option<String> {
        let mut failures = self.progress.failures().peekable();
        let lead = match failures.peek()?.hook_phase {
            None => "one or more synchronization tasks are not valid",
            Some(_) => "one or more synchronization tasks completed unsuccessfully",
        };
        let reasons = some_of(failures.map(|result| format!("{}: {}", result.key(), result.message)), "; ");
        Some(format!("{lead}: {reasons}"))
    }
}
