//! The first requests of a stage that may start.

use std::time::Duration;

use super::{Step, Sync, Wait, needs_no_write, wait};
use crate::kinds::holds_others;
use crate::options::Propagation;
use crate::sync::checks;
use crate::sync::hook::{self, Start};
use crate::sync::plan::Task;
use crate::sync::progress::{Job, Outcome, Purpose};
use crate::write::Action;

/// How long a kind may take to be served, or an object to go, before its task fails.
const PATIENCE_FOR_KIND: Duration = Duration::from_secs(30);
const PATIENCE_FOR_DELETION: Duration = Duration::from_secs(120);

pub(super) enum Move {
    Do(Action, Purpose),
    AwaitDeletion,
    AwaitKind,
    /// The task has its result, with no request.
    Decided,
}

impl<'a> Sync<'a> {
    /// Tasks that must wait are passed over, so that they hold up nothing else of their stage.
    pub(super) fn start_batch(&mut self, stage: &[&'a Task]) -> Option<Step> {
        if let Some(wait) = self.await_confirmation(stage) {
            return Some(Step::Wait(wait));
        }
        let waited = self.progress.time_in(stage.first()?.stage(), self.request.quiet_for);
        let (mut going, mut unserved) = (Vec::new(), Vec::new());
        for batch in stage.chunk_by(|a, b| a.batch() == b.batch()) {
            let (mut jobs, mut decided) = (Vec::new(), false);
            for task in batch.iter().copied() {
                match self.first_move(task, waited) {
                    Move::Do(action, purpose) => jobs.push(Job { task: task.clone(), action, purpose }),
                    Move::AwaitDeletion => going.push(task),
                    Move::AwaitKind => unserved.push(task),
                    Move::Decided => decided = true,
                }
            }
            // The object may be all that shows that the hook has run in an earlier phase.
            let overwrites_hook = jobs.iter().any(|job| job.task.is_hook() && job.task.live.is_some());
            if overwrites_hook && self.progress.has_unstored_hook
                || jobs.iter().any(|job| job.task.is_hook()) && self.progress.has_unstored_failure
                || !jobs.is_empty() && self.progress.has_unstored_remake
            {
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
        let left = |patience: Duration| Some(patience.saturating_sub(waited));
        Some(Step::Wait(if unserved.is_empty() {
            wait("waiting for deletion of", &going, left(PATIENCE_FOR_DELETION))
        } else {
            Wait { for_kind: true, ..wait("waiting for the cluster to serve", &unserved, left(PATIENCE_FOR_KIND)) }
        }))
    }

    fn first_move(&mut self, task: &Task, waited: Duration) -> Move {
        let Some(write) = task.write() else { return self.prune(task) };
        if let Some(reason) = &write.manifest.forbidden {
            return self.give_up(task, reason);
        }
        match self.start(task) {
            Start::Impossible(reason) => self.give_up(task, reason),
            Start::Clear(Some(action)) => Move::Do(action, Purpose::Prepare),
            Start::Clear(None) if waited < PATIENCE_FOR_DELETION => Move::AwaitDeletion,
            Start::Clear(None) => self.give_up(task, "the object is being deleted, and its finalizers hold it"),
            Start::Write if needs_no_write(self.request, task, self.observation) => {
                let job = Job { task: task.clone(), action: Action::Write(write), purpose: Purpose::Perform };
                self.progress.record(&job, Outcome::Unchanged);
                Move::Decided
            }
            Start::Write if self.observation.serves(&write.manifest) => {
                Move::Do(Action::Write(write), Purpose::Perform)
            }
            Start::Write if waited < PATIENCE_FOR_KIND => Move::AwaitKind,
            Start::Write => self.give_up(task, &checks::not_served(task)),
        }
    }

    /// Whether the live object must go before the manifest is written.
    fn start(&self, task: &Task) -> Start {
        let recreate = task.options.always_recreates() || self.progress.to_recreate.contains(&task.key);
        match task.target() {
            _ if task.is_hook() && !recreate => hook::start(task, self.observation),
            Some(old) if old.live.terminating => Start::Clear(old.removal(Propagation::Foreground)),
            Some(old) if recreate && self.observation.is_ours(&old.live) && !holds_others(&task.key) => {
                Start::Clear(old.removal(Propagation::Background))
            }
            _ => Start::Write,
        }
    }

    fn give_up(&mut self, task: &Task, reason: &str) -> Move {
        self.progress.fail(task, reason);
        Move::Decided
    }
}
