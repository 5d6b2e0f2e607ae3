//! Random applications. The executor itself fails a sync that spins.

use argosy_model::operation::Phase;
use argosy_model::status::SyncCode;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::comparison::compare;
use crate::deletion::{self, Stage};
use crate::options::Propagation;
use crate::sandbox::objects::*;
use crate::sandbox::{Executor, Sandbox};

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn hook(rng: &mut Rng, number: usize) -> Value {
    let name = format!("{}-hook{number}", if rng.u8(..8) == 0 { "bad" } else { "good" });
    let phases = pick(rng, &["PreSync", "Sync", "PostSync", "SyncFail", "PreSync,PostSync", "Sync,SyncFail"]);
    let policy = pick(rng, &["", "HookSucceeded", "HookFailed", "HookSucceeded,HookFailed,BeforeHookCreation"]);
    let hook = if rng.u8(..4) == 0 { map(&name) } else { job(&name) }.hook(phases, policy).wave(rng.i64(-1..2));
    if rng.u8(..3) == 0 { hook.with(json!({"metadata": {"name": null, "generateName": name}})) } else { hook }
}

/// Objects named `foreign…` are not provably the application's.
fn random(seed: u64) -> Sandbox {
    let rng = &mut Rng::with_seed(seed);
    let (mut earlier, mut git) = (vec![map("foreign-bare"), map("foreign-copy"), map("foreign-rival")], Vec::new());
    for number in 0..rng.usize(1..6) {
        let name = format!("{}{number}", pick(rng, &["a", "a", "a", "a", "a", "a", "a", "fixed", "bad", "invalid"]));
        let options = pick(rng, &["", "", "PruneLast=true", "Force=true", "Force=true,Replace=true"]);
        let object = if rng.bool() { map(&name) } else { claim(&name) }.wave(rng.i64(-1..2)).options(options);
        earlier.extend(rng.bool().then(|| object.clone()));
        git.extend((rng.u8(..4) > 0).then(|| object.with(json!({"spec": {"size": rng.u8(..2)}}))));
    }
    let hooks: Vec<_> = (0..rng.usize(..4)).map(|number| hook(rng, number)).collect();
    earlier.extend(hooks.iter().filter(|hook| hook["metadata"]["name"].is_string() && rng.bool()).cloned());
    let mut sandbox = Sandbox::after(earlier, git.into_iter().chain(hooks));
    sandbox.edit("foreign-bare", json!({"metadata": {"annotations": null}}));
    sandbox.edit("foreign-copy", json!({}).argo("tracking-id", "shop:/ConfigMap:work/original"));
    sandbox.edit("foreign-rival", json!({}).argo("tracking-id", "other:/ConfigMap:work/foreign-rival"));
    sandbox
}

fn pruning() -> Executor {
    Executor::automated(json!({"prune": true}))
}

fn hook_runs(sandbox: &Sandbox) -> Vec<&String> {
    let mut runs: Vec<_> =
        sandbox.log.iter().filter(|line| line.contains("hook") && !line.starts_with("delete")).collect();
    runs.sort_unstable();
    runs
}

#[test]
fn a_sync_resumed_at_any_step_runs_no_hook_twice_and_ends_the_same() {
    for seed in 0..80 {
        let start = random(seed);
        let (mut whole, mut steps) = (start.clone(), 0);
        let ending = pruning().run_with(&mut whole, |_, _| steps += 1);
        assert!(ending.is_ok(), "seed {seed}: {ending:?}");
        for crash_at in 0..steps {
            let mut resumed = start.clone();
            let resumed_ending = pruning().run_with(&mut resumed, |sync, step| {
                if step == crash_at {
                    sync.crash();
                }
            });
            // Prunes take their waves from what is left to prune, so an heir may reach more of them before it fails.
            let outcome = |sandbox: &Sandbox| {
                let is_certain = |name: &&str| {
                    ending == Ok(Phase::Succeeded)
                        || name.contains("hook")
                        || start.git.iter().any(|manifest| manifest["metadata"]["name"] == **name)
                };
                sandbox.names().into_iter().filter(is_certain).map(str::to_owned).collect::<Vec<_>>()
            };
            assert_eq!(
                (&resumed_ending, hook_runs(&resumed), outcome(&resumed)),
                (&ending, hook_runs(&whole), outcome(&whole)),
                "seed {seed}, step {crash_at}\n{}\n{}\n{}",
                whole.story(),
                resumed.story(),
                json!(start.git),
            );
        }
    }
}

#[test]
fn a_sync_leaves_no_finalizer_and_after_success_nothing_to_do() {
    let mut successes = 0;
    for seed in 0..200 {
        let mut sandbox = random(seed);
        let ending = pruning().run(&mut sandbox).unwrap();
        assert!(
            !json!(sandbox.objects.values().collect::<Vec<_>>()).to_string().contains("hook-finalizer"),
            "seed {seed}"
        );
        if ending == Phase::Succeeded {
            successes += 1;
            assert_eq!(
                compare(&sandbox.app, &sandbox.observe(&sandbox.desired())).sync,
                SyncCode::Synced,
                "seed {seed}"
            );
            sandbox.log.clear();
            let again =
                json!({"prune": true, "syncStrategy": {"apply": {}}, "syncOptions": ["ApplyOutOfSyncOnly=true"]});
            assert_eq!((Executor::automated(again).run(&mut sandbox), sandbox.story()), (Ok(ending), String::new()));
        }
    }
    assert!((50..190).contains(&successes), "{successes}");
}

#[test]
fn only_what_is_provably_ours_is_deleted() {
    for seed in 0..200 {
        let mut sandbox = random(seed);
        let terminate = |sync: &mut Executor, step| {
            if step as u64 == seed % 12 {
                sync.state.phase = Phase::Terminating;
            }
        };
        pruning().run_with(&mut sandbox, terminate).unwrap();
        loop {
            let desired = sandbox.desired();
            let cascade = Stage::Cascade(Propagation::Foreground);
            match deletion::next(&sandbox.app, cascade, &desired, &sandbox.observe(&desired)) {
                deletion::Step::Act(actions) => actions.iter().for_each(|action| drop(sandbox.perform(action))),
                deletion::Step::Done => break,
                step => assert!(sandbox.tick(), "seed {seed}: {step:?}"),
            }
        }
        assert!(!sandbox.story().contains("foreign"), "seed {seed}");
        assert_eq!(sandbox.names(), ["foreign-bare", "foreign-copy", "foreign-rival"], "seed {seed}");
    }
}
