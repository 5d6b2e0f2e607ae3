//! What is checked before a sync changes anything.

use std::collections::HashSet;

use super::plan::{Task, Work};
use super::progress::Progress;
use super::{Request, step};
use crate::diff::Verdict;
use crate::live::Observation;
use crate::write::Write;

/// A dry-run of one task's write.
#[derive(Clone, Debug)]
pub struct Check {
    pub task: Task,
    pub write: Write,
    /// Whether a refusal of its values counts. If a hook or a pruning comes first, only a refusal of its shape does.
    pub values_count: bool,
}

/// Refuses the tasks that cannot be done, as far as can be told without the server.
pub(super) fn refuse_impossible(tasks: &[Task], observation: &Observation, progress: &mut Progress) {
    let defined: HashSet<_> = tasks.iter().filter_map(|task| task.manifest()?.defines.as_ref()).collect();
    for task in tasks {
        let Some(manifest) = task.manifest().filter(|_| progress.of(task).is_none()) else { continue };
        let rival = observation.objects.get(&task.key).and_then(|object| observation.rival(&task.key, object));
        let may_come = || task.options.kind_may_be_missing == Some(true) || defined.contains(&task.key.group_kind());
        if let Some(reason) = &manifest.forbidden {
            progress.refuse(task, reason);
        } else if let Some(rival) = rival.filter(|_| task.options.fail_on_shared == Some(true)) {
            progress.refuse(task, &format!("it is part of application {rival}, and FailOnSharedResource is set"));
        } else if let Some(Verdict::Error(cause)) = task.live.as_ref().map(|live| &live.verdict) {
            progress.refuse(task, cause);
        } else if !observation.serves(manifest) && !may_come() {
            progress.refuse(task, &not_served(task));
        }
    }
}

pub(super) fn not_served(task: &Task) -> String {
    format!("the cluster does not serve {} at version {}; is its CRD installed?", task.key.group_kind(), task.version)
}

/// A dry-run costs the server as much as a write, so there is none for the sync's only write,
/// for what an earlier dry-run accepted, or for a kind whose CRD is about to change.
pub(super) fn dry_runs(request: &Request, tasks: &[Task], observation: &Observation) -> Vec<Check> {
    let changing: Vec<_> = tasks.iter().filter(|task| !step::needs_no_write(request, task, observation)).collect();
    let redefined: HashSet<_> = changing
        .iter()
        .filter(|task| !task.is_in_sync())
        .filter_map(|task| task.manifest()?.defines.as_ref())
        .collect();
    let (mut checks, mut values_count) = (Vec::new(), true);
    for task in &changing {
        let accepted = task.is_in_sync() || task.live.as_ref().is_some_and(|live| live.accepted) && !task.is_hook();
        let alone = changing.len() == 1 && !request.sync.dry_run && task.options.force != Some(true);
        if let Some(mut write) = task.write()
            && observation.serves(&write.manifest)
            && !(accepted || alone || redefined.contains(&task.key.group_kind()))
        {
            write.options.replace = None;
            // The dry-run meets the hook of an earlier run, whose fields may be immutable.
            let values_count = values_count && !(task.is_hook() && task.live.is_some());
            checks.push(Check { task: (*task).clone(), write, values_count });
        }
        values_count &= matches!(task.work, Work::Apply(_));
    }
    checks
}
