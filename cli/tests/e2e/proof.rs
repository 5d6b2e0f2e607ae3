//! The engine's claims about server-side apply, held against the API server.

mod bench;
mod ownership;

use argosy_engine::diff::{Verdict, is_confirmed};
use bench::{Bench, values};
use fastrand::Rng;

use crate::world::*;

const SEEDS: u64 = 4;
const ROUNDS: usize = 8;

/// One optional part of a manifest, with its spellings. Null leaves it out.
type Part = (&'static str, Value);

fn parts(kind: &str) -> Vec<Part> {
    let labels = ("/metadata/labels", json!([null, {"a": "1"}, {"a": "2", "b": ""}]));
    let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": ""}));
    let mut parts = match kind {
        "Deployment" => vec![
            ("/spec/replicas", json!([null, 0, 1, 3])),
            ("/spec/minReadySeconds", json!([null, 0, 5])),
            ("/spec/template/spec/nodeSelector", json!([null, {}, {"x": "1"}, {"x": "1", "y": "2"}])),
            ("/spec/template/spec/automountServiceAccountToken", json!([null, false, true])),
            ("/spec/template/spec/containers/0/env", json!([null, [], [a], [a, b], [b, a]])),
            ("/spec/template/spec/containers/0/args", json!([null, [], ["x"], ["x", "y"]])),
            (
                "/spec/template/spec/containers/0/resources",
                json!([null, {}, {"limits": {"cpu": "1000m"}}, {"limits": {"cpu": 1, "memory": "1024Mi"}}]),
            ),
        ],
        "Service" => {
            let (tcp, udp) = (json!({"name": "t", "port": 53}), json!({"name": "u", "port": 54, "protocol": "UDP"}));
            vec![
                ("/spec/ports", json!([[tcp], [tcp, udp], [udp, tcp], [tcp.with(json!({"targetPort": 5353}))]])),
                ("/spec/selector", json!([null, {"x": "1"}, {"x": "1", "y": "2"}])),
                ("/spec/publishNotReadyAddresses", json!([null, false, true])),
            ]
        }
        "ConfigMap" => vec![("/data", json!([null, {}, {"a": ""}, {"a": "1"}, {"a": "1", "b": "2"}]))],
        "Secret" => vec![
            ("/data", json!([null, {"a": "MQ=="}, {"c": "Mg=="}])),
            ("/stringData", json!([null, {"a": "1"}, {"a": "2", "b": "3"}])),
        ],
        _ => vec![
            ("/spec/list", json!([null, [], [a], [a, b], [b, a]])),
            ("/spec/map", json!([null, {"x": 0}, {"x": 1}, {"x": 1, "y": {"z": false}}])),
        ],
    };
    parts.push(labels);
    parts
}

fn vary(manifest: &mut Value, (pointer, spellings): &Part, rng: &mut Rng) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let parent = manifest.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match rng.choice(spellings.as_array().unwrap()).unwrap() {
        Value::Null => parent.remove(name),
        spelling => parent.insert(name.into(), spelling.clone()),
    };
}

/// Sends an object through a random history, and checks every verdict on the way.
fn check_history(bench: &Bench, mut git: Value, seed: u64) -> Vec<Verdict> {
    let (mut rng, parts) = (Rng::with_seed(seed), parts(git["kind"].as_str().unwrap()));
    parts.iter().for_each(|part| vary(&mut git, part, &mut rng));
    let mut live = if seed.is_multiple_of(4) { bench.apply_client_side(&git) } else { bench.sync(&git) };
    let mut verdicts = Vec::new();
    for round in 0..ROUNDS {
        let part = rng.choice(&parts).unwrap();
        match rng.u8(..4) {
            0 => {}
            1 => {
                let mut edited = git.clone();
                vary(&mut edited, part, &mut rng);
                let change = bench.place(&edited).body().with(json!({"metadata": {"annotations": {"by": "hand"}}}));
                live = bench.edit(rng.choice(["kubectl-edit", "operator"]).unwrap(), &git, &change);
            }
            _ => vary(&mut git, part, &mut rng),
        }
        let manifest = bench.place(&git);
        let context = format!("seed {seed}, round {round}\ngit: {git}\nlive: {live}");
        let (record, answer) = (bench.record(&manifest, &live, None), bench.dry_run(&manifest));
        let confirmed = is_confirmed(&manifest, &live, &answer);
        if record.verdict == Verdict::Same {
            assert_eq!(values(&answer), values(&live), "{context}");
            assert!(confirmed, "{context}");
        } else {
            let synced = bench.sync(&git);
            if matches!(record.verdict, Verdict::InDoubt(_)) {
                assert_eq!(confirmed, values(&synced) == values(&live), "{context}\nsynced: {synced}");
            }
            let settled = match bench.record(&manifest, &synced, Some(&record)).verdict {
                Verdict::InDoubt(_) => is_confirmed(&manifest, &synced, &bench.dry_run(&manifest)),
                verdict => verdict == Verdict::Same,
            };
            assert!(settled, "{context}\nsynced: {synced}");
            live = synced;
        }
        verdicts.push(record.verdict);
    }
    verdicts
}

#[test]
fn the_server_agrees_with_every_verdict() {
    let bench = Bench::new();
    let group = format!("{}.example.com", bench.world.id);
    bench.world.cluster.apply(&crd(&group, "Widget")).unwrap();
    let widget = object(&format!("{group}/v1"), "Widget", "first").with(json!({"spec": {"size": 1}}));
    bench.world.work.apply(&widget);
    let kinds = [deployment("a"), service("a"), object("v1", "ConfigMap", "a"), object("v1", "Secret", "a"), widget];
    for (base, first) in kinds.iter().zip((0..).step_by(SEEDS as usize)) {
        let named = |seed| base.with(json!({"metadata": {"name": format!("seed-{seed}")}}));
        let verdicts: Vec<_> =
            (first..first + SEEDS).flat_map(|seed| check_history(&bench, named(seed), seed)).collect();
        let same = verdicts.iter().filter(|verdict| **verdict == Verdict::Same).count();
        assert!(0 < same && same < verdicts.len(), "{}: {verdicts:?}", base["kind"]);
    }
}
