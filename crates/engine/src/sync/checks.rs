//! What is checked before a sync changes anything.

use std::collections::HashSet;

use super::plan::{Task, Work};
use super::progress::Progress;
use super::{Request, step};
use crate::diff::Verdict;
use crate::kinds::{is_built_in, runs_programs};
use crate::live::Observation;
use crate::write::Write;

/// A dry-run of one task's write.
#[derive(Clone, Debug)]
pub struct Check {
    pub task: Task,
    pub write: Write,
    /// Whether a refusal of its values counts, and not only one of its shape. A hook or a pruning that comes first may
    /// change what an update or a custom resource is judged against.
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
/// for what an earlier dry-run accepted, or for a kind whose CRD is about to change, or may be by an earlier stage.
pub(super) fn dry_runs(request: &Request, tasks: &[Task], observation: &Observation) -> Vec<Check> {
    let changing: Vec<_> = tasks.iter().filter(|task| !step::needs_no_write(request, task, observation)).collect();
    let redefined: HashSet<_> = changing
        .iter()
        .filter(|task| !task.is_in_sync())
        .filter_map(|task| task.manifest()?.defines.as_ref())
        .collect();
    let defined: HashSet<_> = tasks.iter().filter_map(|task| task.manifest()?.defines.as_ref()).collect();
    let first_program = changing.iter().find(|task| runs_programs(&task.key) && !task.is_in_sync());
    let may_be_redefined = |task: &Task| {
        let kind = task.key.group_kind();
        let is_foreign = !is_built_in(&kind.group) && !defined.contains(&kind);
        redefined.contains(&kind) || is_foreign && first_program.is_some_and(|program| program.stage() < task.stage())
    };
    let (mut checks, mut values_count) = (Vec::new(), true);
    for task in &changing {
        let accepted = task.is_in_sync() || task.live.as_ref().is_some_and(|live| live.accepted) && !task.is_hook();
        let alone = changing.len() == 1 && !request.sync.dry_run && task.options.force != Some(true);
        if let Some(mut write) = task.write()
            && observation.serves(&write.manifest)
            && !(accepted || alone || may_be_redefined(task))
        {
            write.options.replace = None;
            // The dry-run meets the hook of an earlier run, whose fields may be immutable.
            let values_count = match task.live {
                Some(_) => values_count && !task.is_hook(),
                None => values_count || is_built_in(&task.key.group),
            };
            checks.push(Check { task: (*task).clone(), write, values_count });
        }
        values_count &= matches!(task.work, Work::Apply(_));
    }
    checks
}
