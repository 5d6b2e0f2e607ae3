use argosy_model::operation::{HookType, OperationState, Phase, SyncResult};
use argosy_model::status::Health;
use fastrand::Rng;

use super::*;
use crate::comparison::compare;
use crate::sandbox::objects::*;
use crate::sandbox::{Sandbox, at};
use crate::sync::lifecycle;

fn comparison(sandbox: &Sandbox) -> Comparison {
    compare(&sandbox.app, &sandbox.observe(&sandbox.desired()))
}

#[test]
fn sync_status_and_health_follow_the_objects() {
    use HealthCode::{Degraded, Healthy, Missing, Progressing};
    use SyncCode::{OutOfSync, Synced};
    let (bad_hook, unheeded) = (job("bad").hook("Sync", ""), claim("bad").argo("ignore-healthcheck", "true"));
    let going = map("a").with(json!({"metadata": {"finalizers": ["hold"]}}));
    for (earlier, git, expected) in [
        (vec![], vec![], (Synced, Healthy, 0)),
        (vec![], vec![map("a")], (OutOfSync, Missing, 1)),
        (vec![map("a")], vec![changed("a"), claim("b")], (OutOfSync, Healthy, 2)),
        (vec![claim("slow")], vec![claim("slow")], (Synced, Progressing, 1)),
        (vec![claim("slow"), claim("bad")], vec![claim("slow")], (OutOfSync, Degraded, 2)),
        (vec![bad_hook.clone(), unheeded.clone()], vec![bad_hook.clone(), unheeded], (Synced, Healthy, 2)),
        (vec![], vec![bad_hook], (Synced, Healthy, 0)),
    ] {
        let found = comparison(&Sandbox::after(earlier, git.clone()));
        assert_eq!((found.sync, found.health, found.resources.len()), expected, "{}", json!(git));
    }
    let mut sandbox = Sandbox::after([going.clone()], [going]);
    sandbox.edit("a", json!({"metadata": {"deletionTimestamp": at(0)}}));
    assert_eq!((comparison(&sandbox).sync, comparison(&sandbox).health), (OutOfSync, Progressing));
}

#[test]
fn the_same_findings_later_give_no_patch() {
    let sandbox = Sandbox::after([map("a")], [map("a"), map("b")]);
    let written = |mut app: Application, second| {
        record(&mut app, &["c1".into()], Some(&comparison(&sandbox)), at(second));
        set_conditions(&mut app.status, vec![ProblemKind::SyncError.because("no")], at(second));
        app
    };
    let first = written(sandbox.app.clone(), 0);
    assert!(is_about_spec(&first) && !is_about_spec(&sandbox.app));
    assert_eq!(patch(&first, &written(first.clone(), 60)), None);
}

#[test]
fn an_unseen_cluster_keeps_the_list_and_withdraws_its_claims() {
    let sandbox = Sandbox::after([claim("a")], [claim("a")]);
    let mut app = sandbox.app.clone();
    record(&mut app, &[], Some(&comparison(&sandbox)), at(0));
    record(&mut app, &[], None, at(1));
    assert_eq!((app.status.sync_code(), app.status.health_code()), (SyncCode::Unknown, HealthCode::Unknown));
    assert_eq!((app.status.resources[0].status, &app.status.resources[0].health), (Some(SyncCode::Unknown), &None));
}

#[test]
fn conditions_are_bounded_and_those_of_others_stay() {
    let theirs = Condition { kind: "Theirs".into(), ..Condition::default() };
    let mut status = Status { conditions: vec![theirs.clone()], ..Status::default() };
    set_conditions(&mut status, (0..25).map(|n| ProblemKind::SyncError.because(n.to_string())).collect(), at(0));
    assert_eq!((status.conditions.len(), status.conditions[21].message.as_str()), (22, "And 5 more like these"));
    set_conditions(&mut status, Vec::new(), at(1));
    assert_eq!(status.conditions, [theirs]);
}

fn large(count: usize, result: ResultCode) -> Status {
    let name = |n| format!("an-object-with-a-name-of-the-usual-length-{n}");
    let resource = |n| ResourceStatus {
        kind: format!("Kind{}", n % 7),
        namespace: "work".into(),
        name: name(n),
        status: Some(SyncCode::OutOfSync),
        health: Some(Health { status: HealthCode::Progressing, message: "waiting ".repeat(10) }),
        ..ResourceStatus::default()
    };
    let outcome = |n| ResourceResult {
        name: name(n),
        status: Some(result),
        message: "because ".repeat(30),
        hook_type: (n == count - 1).then_some(HookType::PostSync),
        ..ResourceResult::default()
    };
    let sync_result = Some(SyncResult { resources: (0..count).map(outcome).collect(), ..SyncResult::default() });
    let mut status = Status {
        resources: (0..count).map(resource).collect(),
        operation_state: Some(OperationState { sync_result, ..OperationState::default() }),
        ..Status::default()
    };
    status.summary.images = (0..count).map(|n| format!("registry.example.com/{}@sha256:{n:064}", name(n))).collect();
    status
}

#[test]
fn a_large_status_fits_and_keeps_its_hooks_and_kinds() {
    for (count, result) in
        [3_000, 10_000].into_iter().flat_map(|n| [(n, ResultCode::Synced), (n, ResultCode::SyncFailed)])
    {
        let mut status = large(count, result);
        fit(&mut status);
        assert!(serde_json::to_vec(&status).unwrap().len() <= STATUS_BYTES, "{count} {result:?}");
        assert_eq!(status.resources.len(), if count == 3_000 { count } else { 7 });
        let results = status.operation_state.unwrap().sync_result.unwrap().resources;
        assert!(results.last().unwrap().hook_type.is_some());
    }
}

fn stored(app: &Application) -> Value {
    let Application { metadata, spec, operation, status, .. } = app;
    let metadata = json!({"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid,
        "resourceVersion": metadata.resource_version, "annotations": metadata.annotations, "finalizers": metadata.finalizers});
    let status = Some(status).filter(|status| **status != Status::default());
    json!({"metadata": metadata, "spec": spec}).with(json!({"operation": operation, "status": status}))
}

/// As strict as the server: a parent must exist, and so must what is removed.
fn apply(object: &mut Value, patch: &Value) {
    for step in patch.as_array().unwrap() {
        let (parent, name) = step["path"].as_str().unwrap().rsplit_once('/').unwrap();
        let parent = object.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        match step["op"].as_str() {
            Some("remove") => drop(parent.remove(name).unwrap()),
            _ => drop(parent.insert(name.into(), step["value"].clone())),
        }
    }
}

#[test]
fn a_patch_turns_the_old_application_into_the_new() {
    let sandbox = Sandbox::after([map("a")], [map("a"), claim("b")]);
    let found = comparison(&sandbox);
    for seed in 0..30 {
        let (mut rng, mut app) = (Rng::with_seed(seed), sandbox.app.clone());
        let mut object = stored(&app);
        for second in 0..15 {
            let (old, now) = (app.clone(), at(second));
            match rng.u8(..6) {
                0 => record(&mut app, &[rng.u8(..2).to_string()], rng.bool().then_some(&found), now),
                1 => set_conditions(&mut app.status, vec![ProblemKind::SyncError.because("no"); rng.usize(..2)], now),
                2 => lifecycle::start(&mut app, serde_json::from_value(json!({"sync": {}})).unwrap(), now),
                3 => lifecycle::conclude(&mut app, Phase::Succeeded, "", false, now),
                4 => app.metadata.finalizers = vec!["hold".into(); rng.usize(..2)],
                _ => app.metadata.annotations = rng.bool().then(|| ("a/b".into(), "c".into())).into_iter().collect(),
            }
            let patch = patch(&old, &app);
            assert_eq!(patch.is_some(), old != app, "seed {seed}");
            patch.iter().for_each(|patch| apply(&mut object, patch));
            assert_eq!(Application::from_value(object.clone()).unwrap(), app, "seed {seed}");
        }
    }
}
