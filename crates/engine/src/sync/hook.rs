//! The life of one hook object.

use argosy_model::status::HealthCode;

use super::plan::Task;
use crate::kinds::{holds_others, runs_to_completion};
use crate::live::{Live, Observation};
use crate::options::Propagation;
use crate::write::Action;

pub(crate) enum Start {
    Write,
    /// An earlier object of its name must go first. `None` if that is on its way.
    Clear(Option<Action>),
    Impossible(&'static str),
}

/// How to start a hook that this run has not made yet.
pub(crate) fn start(task: &Task, observation: &Observation) -> Start {
    let Some(earlier) = task.target() else { return Start::Write };
    let anew = task.manifest().and_then(|manifest| manifest.directives.hook()).is_some_and(|hook| hook.delete_before);
    if earlier.live.terminating || anew && observation.is_ours(&earlier.live) && !holds_others(&task.key) {
        Start::Clear(earlier.removal(Propagation::Foreground))
    } else if anew && runs_to_completion(&task.key) {
        Start::Impossible("an object of this name exists that is not this application's; delete it to let the hook run")
    } else {
        Start::Write
    }
}

pub(crate) enum Run<'a> {
    Going,
    Succeeded(&'a str),
    Failed(&'a str),
}

/// An object with no health, such as a ConfigMap, has done its part by existing.
pub(crate) fn run(live: &Live) -> Run<'_> {
    match &live.health {
        None => Run::Succeeded(""),
        Some(health) => match health.status {
            HealthCode::Healthy => Run::Succeeded(&health.message),
            HealthCode::Degraded | HealthCode::Unknown => Run::Failed(&health.message),
            HealthCode::Progressing | HealthCode::Suspended | HealthCode::Missing => Run::Going,
        },
    }
}

/// The next thing to do to a hook whose run is over: apply its delete policy, and let it go.
pub(crate) fn tidy(task: &Task, observation: &Observation, succeeded: bool, delete_anyway: bool) -> Option<Action> {
    let target = task.target().filter(|target| observation.is_ours(&target.live))?;
    let hook = task.manifest()?.directives.hook()?;
    let by_policy = if succeeded { hook.delete_on_success } else { hook.delete_on_failure };
    if by_policy || delete_anyway {
        target.removal(Propagation::Foreground)
    } else {
        target.live.held_for_result.then_some(Action::Release(target))
    }
}
