//! What one attempt at a sync has done so far.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use argosy_model::operation::{HookType, Phase, ResourceResult, ResultCode};
use argosy_model::resource::ResourceKey;

use super::plan::{Task, TaskId, Work};
use crate::problem::clipped;
use crate::write::{Action, may_recreate};

/// Its `results` are what `status.operationState` stores. The rest only saves work, and may be lost.
#[derive(Debug, Default)]
pub struct Progress {
    results: Vec<ResourceResult>,
    index: HashMap<TaskId, usize>,
    pub(super) checked: bool,
    /// A hook has ended, and deleting it now could make another shard run it again.
    pub(super) has_unstored_hook: bool,
    /// Another shard would not know that the sync has failed, and would go on with it.
    pub(super) has_unstored_failure: bool,
    /// Another shard would delete and make the object once more.
    pub(super) has_unstored_remake: bool,
    pub(super) prune_waves: BTreeSet<i64>,
    pub(super) unchanged: HashSet<ResourceKey>,
    /// Objects that refused an update, and that `Force` allows us to make anew.
    pub(super) to_recreate: HashSet<ResourceKey>,
    /// Objects deleted to be made anew, which must happen even if the sync fails meanwhile.
    pub(super) cleared: HashSet<ResourceKey>,
    /// UIDs that could not be cleared away. That is tried once.
    pub(super) untidy: HashSet<String>,
    /// The stage under way, and how long the executor had been quiet when it could start.
    entered: Option<((HookType, i64), Duration)>,
}

/// An action, with the task that it serves.
#[derive(Clone, Debug)]
pub struct Job {
    pub task: Task,
    pub action: Action,
    pub(super) purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Perform,
    /// Clears the way, and leaves the task to do.
    Prepare,
    /// Comes after the task, whose result stands whatever happens.
    Tidy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Created,
    Configured,
    Unchanged,
    Done,
    /// Not deleted, for this reason.
    Kept(String),
    /// The object cannot be changed this way, but could be made anew.
    Immutable(String),
    Failed(String),
}

impl Progress {
    pub fn resume(results: &[ResourceResult]) -> Self {
        let mut progress = Self { checked: !results.is_empty(), ..Self::default() };
        results.iter().cloned().for_each(|result| progress.put(result));
        progress
    }

    pub fn results(&self) -> &[ResourceResult] {
        &self.results
    }

    pub fn mark_stored(&mut self) {
        (self.has_unstored_hook, self.has_unstored_failure, self.has_unstored_remake) = (false, false, false);
    }

    pub fn mark_checked(&mut self) {
        self.checked = true;
    }

    pub fn record(&mut self, job: &Job, outcome: Outcome) {
        let task = &job.task;
        let can_recreate = may_recreate(&task.key, task.options) && !self.to_recreate.contains(&task.key);
        match (job.purpose, outcome) {
            (Purpose::Tidy, Outcome::Failed(_) | Outcome::Kept(_)) => {
                self.untidy.extend(task.live.as_ref().map(|live| live.uid.clone()));
            }
            (_, Outcome::Immutable(_)) if can_recreate => drop(self.to_recreate.insert(task.key.clone())),
            (_, Outcome::Failed(message) | Outcome::Immutable(message))
            | (Purpose::Prepare, Outcome::Kept(message)) => self.fail(task, &message),
            (Purpose::Prepare, _) => drop(self.cleared.insert(task.key.clone())),
            (Purpose::Tidy, _) => {}
            (_, Outcome::Kept(reason)) => self.set(task, ResultCode::PruneSkipped, Some(Phase::Succeeded), &reason),
            (_, Outcome::Done) => self.set(task, ResultCode::Pruned, Some(Phase::Succeeded), "pruned"),
            (_, Outcome::Created) => {
                self.has_unstored_remake |= task.options.always_recreates() && !task.is_hook();
                self.applied(task, "created");
            }
            (_, Outcome::Configured) => self.applied(task, "configured"),
            (_, Outcome::Unchanged) => {
                self.unchanged.insert(task.key.clone());
                self.applied(task, "unchanged");
            }
        }
    }

    /// A failure before any change. It has no `hookPhase`, since nothing ran.
    pub fn refuse(&mut self, task: &Task, message: &str) {
        self.set(task, ResultCode::SyncFailed, None, message);
    }

    /// The outcome of `CreateNamespace`.
    pub fn record_namespace(&mut self, name: &str, outcome: Result<&str, &str>) {
        let (status, hook_phase, message) = match outcome {
            Ok(message) => (ResultCode::Synced, Some(Phase::Succeeded), message),
            Err(message) => (ResultCode::SyncFailed, None, message),
        };
        let result = blank(&ResourceKey::new("", "Namespace", "", name), "v1", HookType::PreSync);
        self.put(ResourceResult { status: Some(status), hook_phase, message: message.to_owned(), ..result });
    }

    pub(super) fn of(&self, task: &Task) -> Option<&ResourceResult> {
        self.index.get(&task.id()).map(|index| &self.results[*index])
    }

    /// Argo CD records a cluster-scoped object under the destination's namespace.
    pub(super) fn correct_scope(&mut self, task: &Task, destination: &str) {
        if task.key.namespace.is_empty() && self.of(task).is_none() {
            let (key, phase) = task.id();
            if let Some(index) = self.index.remove(&(ResourceKey { namespace: destination.to_owned(), ..key }, phase)) {
                self.results[index].namespace.clear();
                self.index.insert(task.id(), index);
            }
        }
    }

    pub(super) fn is_running(&self, task: &Task) -> bool {
        self.of(task).is_some_and(|result| result.hook_phase == Some(Phase::Running))
    }

    /// How long this stage has gone without a write. The wait for earlier stages does not count.
    pub(super) fn time_in(&mut self, stage: (HookType, i64), quiet_for: Duration) -> Duration {
        let entered = self.entered.filter(|(entered, _)| *entered == stage);
        let since = entered.map_or(quiet_for, |(_, since)| since.min(quiet_for));
        self.entered = Some((stage, since));
        quiet_for - since
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failures().next().is_some()
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = &ResourceResult> {
        self.results.iter().filter(|result| {
            result.status == Some(ResultCode::SyncFailed) || result.hook_phase.is_some_and(Phase::is_failure)
        })
    }

    pub(super) fn applied(&mut self, task: &Task, message: &str) {
        self.set(task, ResultCode::Synced, Some(Phase::Running), message);
    }

    pub(super) fn fail(&mut self, task: &Task, message: &str) {
        self.set(task, ResultCode::SyncFailed, Some(Phase::Failed), message);
    }

    /// Ends a task that was running. An empty message leaves the earlier one.
    pub(super) fn end(&mut self, task: &Task, phase: Phase, message: &str) {
        let Some(result) = self.index.get(&task.id()).map(|index| &mut self.results[*index]) else { return };
        result.hook_phase = Some(phase);
        if !message.is_empty() {
            result.message = clipped(message, 1024);
        }
        result.images = images(task);
        self.has_unstored_hook |= task.is_hook();
        self.has_unstored_failure |= phase.is_failure();
    }

    /// Notes the images of what was applied, which are known once its answer has been observed.
    pub(super) fn note_images(&mut self, task: &Task) {
        if let Some(index) = self.index.get(&task.id()).filter(|_| task.live.is_some()) {
            self.results[*index].images = images(task);
        }
    }

    pub(super) fn set(&mut self, task: &Task, status: ResultCode, hook_phase: Option<Phase>, message: &str) {
        self.has_unstored_failure |= status == ResultCode::SyncFailed;
        self.put(ResourceResult {
            status: Some(status),
            hook_phase,
            hook_type: task.is_hook().then_some(task.phase),
            message: clipped(message, 2048),
            ..blank(&task.key, &task.version, task.phase)
        });
    }

    fn put(&mut self, result: ResourceResult) {
        // Argo CD gives a hook of several phases the same `hookType` in each.
        let id = (result.key(), result.hook_type.and(result.sync_phase));
        match self.index.get(&id) {
            Some(index) => self.results[*index] = result,
            None => {
                self.index.insert(id, self.results.len());
                self.results.push(result);
            }
        }
    }
}

fn images(task: &Task) -> Vec<String> {
    let live = task.live.as_ref().filter(|_| !matches!(task.work, Work::Prune));
    live.map(|live| live.summary.images.clone()).unwrap_or_default()
}

fn blank(key: &ResourceKey, version: &str, phase: HookType) -> ResourceResult {
    let ResourceKey { group, kind, namespace, name } = key.clone();
    let version = version.to_owned();
    ResourceResult { group, version, kind, namespace, name, sync_phase: Some(phase), ..ResourceResult::default() }
}
