//! Fields that a plain server-side apply would leave behind, or trip over.

use argosy_engine::diff::{Verdict, is_confirmed};

use super::bench::Bench;
use crate::world::*;

const MAIN: &str = "/spec/template/spec/containers/0";

fn with_pod(name: &str, pod: Value) -> Value {
    deployment(name).with(json!({"spec": {"template": {"spec": pod}}}))
}

fn with_main(name: &str, fields: Value) -> Value {
    with_pod(name, json!({"containers": [json!({"name": "main", "image": "example.invalid/app:1"}).with(fields)]}))
}

fn with_env(name: &str, variables: &[&str]) -> Value {
    with_main(name, json!({"env": variables.iter().map(|name| json!({"name": name, "value": "1"})).collect::<Value>()}))
}

#[test]
fn taking_over_from_client_side_apply_starts_no_rollout() {
    let bench = Bench::new();
    let git = with_env("web", &["KEEP"]);
    let before = bench.apply_client_side(&git);
    let record = bench.record(&bench.place(&git), &before, None);
    assert_eq!((record.verdict, record.needs_migration), (Verdict::Same, true));

    let after = bench.sync(&git);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(after["metadata"]["annotations"].as_object().unwrap().len(), 1, "only the tracking id is left");
    assert!(!bench.record(&bench.place(&git), &after, None).needs_migration);
}

#[test]
fn what_git_drops_after_a_client_side_apply_goes() {
    let bench = Bench::new();
    for name in ["recorded", "unrecorded"] {
        let noted = with_env(name, &["KEEP", "DROP"]).with(json!({"metadata": {"annotations": {"note": "old"}}}));
        let mut live = bench.apply_client_side(&noted);
        if name == "unrecorded" {
            live = bench.edit("old", &noted, &json!({"metadata": {"managedFields": [{}]}}));
            assert!(live["metadata"]["managedFields"].is_null());
        }
        let git = with_env(name, &["KEEP"]);
        let manifest = bench.place(&git);
        let before = bench.record(&manifest, &live, None);
        assert!(matches!(before.verdict, Verdict::Differs(_)), "{name}: {before:?}");

        let after = bench.sync(&git);
        assert_eq!(after.pointer(MAIN).unwrap()["env"], json!([{"name": "KEEP", "value": "1"}]), "{name}");
        assert!(after["metadata"]["annotations"]["note"].is_null(), "{name}");
        assert_eq!(bench.record(&manifest, &after, Some(&before)).verdict, Verdict::Same, "{name}");
    }
}

#[test]
fn a_field_shared_with_a_manual_edit_goes_and_one_shared_with_an_operator_stays() {
    let bench = Bench::new();
    for (manager, stays) in [("kubectl-edit", false), ("operator", true)] {
        let git = config_map(manager, "one");
        bench.sync(&git);
        bench.edit(manager, &git, &json!({"data": {"shared": "x", "theirs": "y"}}));
        let live = bench.sync(&git.with(json!({"data": {"shared": "x"}})));

        let manifest = bench.place(&git);
        assert_eq!(is_confirmed(&manifest, &live, &bench.dry_run(&manifest)), stays, "{manager}");
        let data = &bench.sync(&git)["data"];
        assert_eq!((data["shared"] == "x", data["theirs"] == "y"), (stays, true), "{manager}");
    }
}

#[test]
fn what_cannot_stand_beside_the_manifest_is_displaced_whoever_owns_it() {
    let bench = Bench::new();
    let probe = |handler| with_main("probe", json!({"readinessProbe": handler}));
    let variable = |source: Value| with_main("variable", json!({"env": [source.with(json!({"name": "A"}))]}));
    let (plain, reference) = (json!({"value": "1"}), json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}));
    let volume = |source: Value| with_pod("volume", json!({"volumes": [source.with(json!({"name": "v"}))]}));
    let port = |port| service("port").with(json!({"spec": {"ports": [port]}}));
    let recreate = deployment("strategy").with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let cases = [
        (deployment("strategy"), recreate, "/spec/strategy/rollingUpdate".to_owned()),
        (
            probe(json!({"httpGet": {"port": 80}})),
            probe(json!({"tcpSocket": {"port": 80}})),
            format!("{MAIN}/readinessProbe/httpGet"),
        ),
        (variable(plain.clone()), variable(reference.clone()), format!("{MAIN}/env/0/value")),
        (variable(reference), variable(plain), format!("{MAIN}/env/0/valueFrom")),
        (
            volume(json!({"configMap": {"name": "c"}})),
            volume(json!({"emptyDir": {}})),
            "/spec/template/spec/volumes/0/configMap".into(),
        ),
        (port(json!({"name": "web", "port": 1})), port(json!({"name": "web", "port": 2})), "/spec/ports/1".into()),
        (port(json!({"port": 1})), port(json!({"port": 2})), "/spec/ports/1".into()),
    ];
    for (before, after, gone) in cases {
        for owners in [&["us"][..], &["other"], &["other", "us"]] {
            for owner in owners {
                if *owner == "us" {
                    bench.sync(&before)
                } else {
                    bench.world.work.apply(&before)
                };
            }
            let live = bench.sync(&after);
            assert_eq!(live.pointer(&gone), None, "{owners:?}: {live}");
            assert_eq!(bench.record(&bench.place(&after), &live, None).verdict, Verdict::Same, "{owners:?}: {live}");
            bench.world.work.delete(&after);
            bench.world.work.until_gone(&after);
        }
    }
}
