use argosy_model::operation::Phase;
use serde_json::{Value, json};

use super::*;
use crate::comparison::compare;
use crate::sandbox::objects::*;
use crate::sandbox::{Executor, Sandbox, at};
use crate::sync::lifecycle;

fn automated(earlier: Vec<Value>, git: Vec<Value>, policy: Value) -> Sandbox {
    Sandbox::after(earlier, git).with_spec(json!({"syncPolicy": {"automated": policy}}))
}

fn decision(sandbox: &Sandbox, revision: &str, reached: bool, second: i64) -> Decision {
    let observation = sandbox.observe(&sandbox.desired());
    decide(&Situation {
        app: &sandbox.app,
        revisions: &[revision.into()],
        comparison: &compare(&sandbox.app, &observation),
        observation: &observation,
        reached,
        moved: false,
        heal_backoff: HealBackoff::default(),
        now: at(second),
    })
}

/// Carries out what is decided for `c1`, which must be a sync.
fn sync(sandbox: &mut Sandbox, second: i64) -> SyncOperation {
    let operation = decision(sandbox, "c1", false, second).operation.unwrap();
    let mut executor = Executor::of(operation.clone());
    let phase = executor.run(sandbox).unwrap();
    let (app, asked) = (&mut sandbox.app, operation.sync.clone().unwrap());
    lifecycle::start(app, operation, at(second));
    lifecycle::begin_attempt(app, asked.all_sources(), asked.all_revisions());
    let result = app.status.operation_state.as_mut().unwrap().sync_result.as_mut().unwrap();
    result.resources = executor.progress.results().to_vec();
    lifecycle::conclude(app, phase, &executor.state.message, false, at(second));
    asked
}

fn drift(sandbox: &mut Sandbox, name: &str) {
    sandbox.edit(name, json!({"data": {"key": "edited"}}));
}

fn kinds(decision: &Decision) -> Vec<ProblemKind> {
    decision.problems.iter().map(|problem| problem.kind).collect()
}

#[test]
fn when_a_new_commit_is_synced() {
    let (a, b, prune) = (|| map("a"), || map("b"), || json!({"prune": true}));
    for (earlier, git, policy, syncs, problems) in [
        (vec![], vec![a()], json!({}), true, 0),
        (vec![], vec![a()], json!({"enabled": false}), false, 0),
        (vec![a()], vec![a()], prune(), false, 0),
        (vec![a(), b()], vec![a()], json!({}), false, 0),
        (vec![a(), b()], vec![a()], prune(), true, 0),
        (vec![a(), b().options("Prune=false")], vec![a()], prune(), false, 0),
        (vec![a(), b().argo("compare-options", "IgnoreExtraneous")], vec![a()], prune(), false, 0),
        (vec![a()], vec![], prune(), false, 1),
        (vec![a(), b().hook("Sync", "")], vec![b().hook("Sync", "")], prune(), false, 1),
        (vec![a()], vec![], json!({"prune": true, "allowEmpty": true}), true, 0),
    ] {
        let case = format!("{} {} {policy}", json!(earlier), json!(git));
        let decision = decision(&automated(earlier, git, policy), "c1", false, 0);
        assert_eq!((decision.operation.is_some(), decision.problems.len()), (syncs, problems), "{case}");
    }
}

#[test]
fn without_self_heal_drift_stays_until_the_manifests_change() {
    let mut sandbox = automated(vec![], vec![map("a")], json!({}));
    sync(&mut sandbox, 0);
    drift(&mut sandbox, "a");
    for (revision, reached, syncs) in [("c1", false, false), ("c2", true, false), ("c2", false, true)] {
        assert_eq!(decision(&sandbox, revision, reached, 1).operation.is_some(), syncs, "{revision} {reached}");
    }
}

#[test]
fn a_failed_commit_is_not_tried_again_even_if_no_attempt_began() {
    let mut sandbox = automated(vec![], vec![map("invalid")], json!({"selfHeal": true}));
    sync(&mut sandbox, 0);
    for _ in 0..2 {
        let again = decision(&sandbox, "c1", false, 1000);
        assert_eq!((kinds(&again), again.operation), (vec![ProblemKind::SyncError], None));
        assert!(decision(&sandbox, "c2", false, 1).operation.is_some());
        let state = sandbox.app.status.operation_state.as_mut().unwrap();
        (state.phase, state.sync_result) = (Phase::Error, None);
    }
}

#[test]
fn self_heal_acts_at_once_then_backs_off_and_warns() {
    let mut sandbox = automated(vec![], vec![map("a"), map("b")], json!({"selfHeal": true}));
    sync(&mut sandbox, 0);
    let mut second = 0;
    for heals in 1..=3 {
        drift(&mut sandbox, "a");
        if heals > 1 {
            let waiting = decision(&sandbox, "c1", true, second);
            assert_eq!((waiting.operation, waiting.recheck), (None, Some(Duration::from_secs(1 << (heals - 1)))));
            second += 10;
        }
        let heal = sync(&mut sandbox, second);
        assert_eq!((heal.auto_heal_attempts_count, heal.resources.len()), (heals, 1));
    }
    let mut elsewhere = sandbox.clone();
    drift(&mut elsewhere, "b");
    assert_eq!(sync(&mut elsewhere, second).auto_heal_attempts_count, 1);

    drift(&mut sandbox, "a");
    assert_eq!(kinds(&decision(&sandbox, "c1", true, second)), [ProblemKind::SelfHealLoopWarning]);
    assert_eq!(sync(&mut sandbox, second + 100).auto_heal_attempts_count, 1);
}

#[test]
fn self_heal_does_not_chase_what_a_sync_keeps() {
    let policy = json!({"prune": true, "selfHeal": true});
    let mut sandbox = automated(vec![namespace("work"), map("a")], vec![map("a")], policy);
    sync(&mut sandbox, 0);
    assert_eq!(decision(&sandbox, "c1", false, 1000).operation, None);
    drift(&mut sandbox, "a");
    sync(&mut sandbox, 1000);
    assert_eq!(decision(&sandbox, "c1", false, 2000).operation, None);
}

#[test]
fn changed_namespace_metadata_is_synced_with_no_commit() {
    let mut sandbox = automated(vec![], vec![map("a")], json!({}));
    sync(&mut sandbox, 0);
    let mut sandbox = sandbox.with_spec(json!({"syncPolicy": {"managedNamespaceMetadata": {"labels": {"a": "b"}}}}));
    sync(&mut sandbox, 1);
    assert_eq!(decision(&sandbox, "c1", true, 2).operation, None);
}
