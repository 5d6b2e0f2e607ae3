//! What happens between an Application's deletion and the removal of its last finalizer.

#[cfg(test)]
mod tests;

use argosy_model::application::Application;
use argosy_model::operation::HookType;

use crate::comparison::is_itself;
use crate::desired::Desired;
use crate::kinds::rank;
use crate::live::{Live, Observation};
use crate::options::{Consent, Options, Propagation};
use crate::problem::some_of;
use crate::sync::hook::{self, Run, Start};
use crate::sync::{Task, is_approved, plan};
use crate::write::{Action, Target};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";
const CASCADE_FOREGROUND: &str = "resources-finalizer.argocd.argoproj.io/foreground";
const CASCADE_BACKGROUND: &str = "resources-finalizer.argocd.argoproj.io/background";
const PRE_DELETE: &str = "pre-delete-finalizer.argocd.argoproj.io";
const PRE_DELETE_CLEANUP: &str = "pre-delete-finalizer.argocd.argoproj.io/cleanup";
const POST_DELETE: &str = "post-delete-finalizer.argocd.argoproj.io";
const POST_DELETE_CLEANUP: &str = "post-delete-finalizer.argocd.argoproj.io/cleanup";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Hooks(HookType),
    Cascade(Propagation),
    Cleanup(HookType),
}

/// In order. Each stage ends with the removal of its finalizer, which is all the progress that is stored.
const STAGES: [(&str, Stage); 7] = [
    (PRE_DELETE, Stage::Hooks(HookType::PreDelete)),
    (CASCADE_BACKGROUND, Stage::Cascade(Propagation::Background)),
    (CASCADE_FOREGROUND, Stage::Cascade(Propagation::Foreground)),
    (CASCADE, Stage::Cascade(Propagation::Foreground)),
    (POST_DELETE, Stage::Hooks(HookType::PostDelete)),
    (PRE_DELETE_CLEANUP, Stage::Cleanup(HookType::PreDelete)),
    (POST_DELETE_CLEANUP, Stage::Cleanup(HookType::PostDelete)),
];

#[derive(Debug)]
pub enum Step {
    Act(Vec<Action>),
    Wait,
    /// Report this, pause, then do these and try again.
    Failed(String, Vec<Action>),
    Done,
}

/// The first stage whose finalizer the application still has.
pub fn stage(app: &Application) -> Option<(&'static str, Stage)> {
    STAGES.into_iter().find(|(finalizer, _)| app.metadata.finalizers.iter().any(|each| each == finalizer))
}

/// Whether the application's objects would be deleted with it.
pub fn cascades(app: &Application) -> bool {
    let has = |finalizer: &str| app.metadata.finalizers.iter().any(|each| each == finalizer);
    STAGES.iter().any(|(finalizer, stage)| matches!(stage, Stage::Cascade(_)) && has(finalizer))
}

/// Lets the application go with nothing done, as when its cluster is no longer registered.
pub fn drop_finalizers(app: &mut Application) {
    app.metadata.finalizers.retain(|each| !STAGES.iter().any(|(finalizer, _)| finalizer == each));
}

/// Gives the application the finalizers that its deletion hooks need, and no others of that sort.
pub fn keep_hook_finalizers(app: &mut Application, desired: &Desired) {
    let finalizers = &mut app.metadata.finalizers;
    for (finalizer, stage) in STAGES {
        let (Stage::Hooks(when) | Stage::Cleanup(when)) = stage else { continue };
        if !desired.has_hook(when) {
            finalizers.retain(|each| each != finalizer);
        } else if !finalizers.iter().any(|each| each == finalizer) {
            finalizers.push(finalizer.to_owned());
        }
    }
}

/// For when no operation runs: releases the deleted hooks that an operation which was cut short still holds.
pub fn abandoned_hooks(observation: &Observation) -> Vec<Action> {
    let held = observation.objects.iter().filter_map(|(key, object)| {
        let live = object
            .live
            .as_ref()
            .filter(|live| live.terminating && live.held_for_result && observation.is_ours(live))?;
        Some(Action::Release(Target { key: key.clone(), version: object.version.clone(), live: live.clone() }))
    });
    held.collect()
}

/// `desired` matters only to the stages of hooks, so a broken repository does not hold up a plain deletion.
pub fn next(app: &Application, stage: Stage, desired: &Desired, observation: &Observation) -> Step {
    let hooks = |when| {
        let options = Options::of(&app.spec.sync_policy.sync_options);
        let mut hooks = plan::hooks(when, &app.metadata.uid, options, desired, observation, |_| None);
        hooks.sort_by_key(Task::batch);
        hooks
    };
    match stage {
        Stage::Hooks(when) => run_hooks(&hooks(when), observation),
        Stage::Cascade(propagation) => cascade(app, propagation, observation),
        Stage::Cleanup(when) => {
            let hooks = hooks(when);
            let started = hooks.iter().filter(|task| started(task, observation).is_some());
            let actions: Vec<_> = started.filter_map(|task| hook::tidy(task, observation, true, false)).collect();
            if actions.is_empty() { Step::Done } else { Step::Act(actions) }
        }
    }
}

/// The live hook, if this deletion made it. Argo CD leaves no stamp, but makes such a hook for nothing else.
fn started<'a>(task: &'a Task, observation: &Observation) -> Option<&'a Live> {
    let is_inherited = |live: &&Live| {
        let is_for_this_alone = live.directives.hook().is_some_and(|hook| hook.types == [task.phase]);
        live.run.is_none() && observation.is_ours(live) && is_for_this_alone
    };
    task.started().map(|live| &**live).or(task.live.as_deref().filter(is_inherited))
}

fn run_hooks(hooks: &[Task], observation: &Observation) -> Step {
    for wave in hooks.chunk_by(|a, b| a.stage() == b.stage()) {
        for batch in wave.chunk_by(|a, b| a.batch() == b.batch()) {
            if let Some(step) = start_hooks(batch, observation) {
                return step;
            }
        }
        let runs = wave.iter().filter_map(|task| Some((task, hook::run(task.live.as_ref()?))));
        let (mut failures, mut removals, mut going) = (Vec::new(), Vec::new(), false);
        for (task, run) in runs {
            match run {
                Run::Going => going = true,
                Run::Succeeded(_) => {}
                Run::Failed(message) => {
                    failures.push(format!("{}: {message}", task.key));
                    removals.extend(hook::tidy(task, observation, false, true));
                }
            }
        }
        if !failures.is_empty() {
            return Step::Failed(
                format!("A hook failed, and will be run again: {}", some_of(failures, "; ")),
                removals,
            );
        } else if going {
            return Step::Wait;
        }
    }
    Step::Done
}

/// `None` once all of them exist.
fn start_hooks(batch: &[Task], observation: &Observation) -> Option<Step> {
    let (mut actions, mut clearing) = (Vec::new(), false);
    for task in batch {
        let write = task.write()?;
        let impossible = |reason: &str| Some(Step::Failed(format!("Cannot run {}: {reason}", task.key), Vec::new()));
        if let Some(reason) = &write.manifest.forbidden {
            return impossible(reason);
        } else if !observation.serves(&write.manifest) {
            return impossible("the cluster does not serve its kind");
        } else if started(task, observation)
            .is_some_and(|live| !live.terminating || matches!(hook::run(live), Run::Succeeded(_)))
        {
            continue;
        }
        match hook::start(task, observation) {
            Start::Write => actions.push(Action::Write(write)),
            Start::Clear(Some(action)) => actions.push(action),
            Start::Clear(None) => clearing = true,
            Start::Impossible(reason) => return impossible(reason),
        }
    }
    if actions.is_empty() { clearing.then_some(Step::Wait) } else { Some(Step::Act(actions)) }
}

/// Deletes from the last wave to the first, each once the one before is gone.
fn cascade(app: &Application, propagation: Propagation, observation: &Observation) -> Step {
    let defaults = Options::of(&app.spec.sync_policy.sync_options);
    let consent = |target: &Target| target.live.directives.options.or(defaults).delete;
    let live = observation.objects.iter().filter_map(|(key, object)| {
        Some(Target { key: key.clone(), version: object.version.clone(), live: object.live.clone()? })
    });
    let (mut doomed, kept): (Vec<_>, Vec<_>) =
        live.filter(|target| observation.is_ours(&target.live)).partition(|target| {
            let keep = target.live.directives.keep || consent(target) == Some(Consent::Refused);
            !keep && !target.key.is_crd() && !is_itself(app, &target.key, &target.live.uid)
        });
    // Deleting it would take along what was to be kept.
    doomed
        .retain(|target| !target.key.is_namespace() || !kept.iter().any(|each| each.key.namespace == target.key.name));

    let approved = app.metadata.deletion_timestamp.is_some_and(|since| is_approved(app, since));
    let needs_approval = |target: &Target| {
        let manifest = observation.objects[&target.key].manifest.as_ref();
        target.live.directives.options.or(defaults).needs_confirmation()
            || manifest.is_some_and(|manifest| manifest.directives.options.needs_confirmation())
    };
    if !approved && doomed.iter().any(needs_approval) {
        return Step::Wait;
    }
    let Some(last_wave) = doomed.iter().map(|target| target.live.directives.wave).max() else { return Step::Done };
    // A Namespace of this wave cannot go while our finalizer holds a hook in it.
    doomed.retain(|target| target.live.directives.wave == last_wave || target.live.terminating);
    doomed.sort_by_key(|target| std::cmp::Reverse(rank(&target.key)));
    let actions: Vec<_> = doomed.into_iter().filter_map(|target| target.removal(propagation)).collect();
    if actions.is_empty() { Step::Wait } else { Step::Act(actions) }
}
