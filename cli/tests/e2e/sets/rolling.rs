//! RollingSync.

use super::*;

/// Each name has the step of its last letter. Names begin with the world's id, since tracking ids are cluster-wide.
fn rolling(w: &World, names: &[&str], strategy: Value) -> Value {
    let step =
        |letter| json!({"matchExpressions": [{"key": "step", "operator": "In", "values": [letter]}], "maxUpdate": 1});
    let template = json!({
        "metadata": {"name": format!("{}-{{{{.name}}}}", w.id), "labels": {"step": "{{trunc -1 .name}}"}},
        "spec": {"syncPolicy": {"automated": {"prune": true}}},
    });
    let strategy = json!({"type": "RollingSync", "rollingSync": {"steps": [step("a"), step("b")]}}).with(strategy);
    listing(&names.join(" ")).with(json!({"template": template, "strategy": strategy}))
}

fn release(w: &World, names: &[&str], version: u8) -> String {
    let file = |name: &&str| {
        (format!("{name}/a.yaml"), workload("Deployment", name, &format!("example.invalid/app:{version}")).into())
    };
    w.commit(names.iter().map(file).collect())
}

/// The version that each has, or `-`.
fn versions(w: &World, names: &[&str]) -> String {
    let image = |name: &&str| w.work.live(&deployment(name)).pointer("/spec/template/spec/containers/0/image").cloned();
    names.iter().map(|name| image(name).and_then(|image| image.as_str()?.chars().last()).unwrap_or('-')).collect()
}

#[test]
fn steps_keep_their_order_though_the_last_sees_the_commit_first() {
    let (w, names) = (World::new(), ["one-a", "two-a", "one-b"]);
    w.settings(json!({"timeout.reconciliation": "0s"}));
    release(&w, &names, 1);
    w.fleet.start(2).unwrap();
    let set = Set::apply(&w, rolling(&w, &names, json!({})));
    let pass_first_step = |old: char, new: char| {
        let first = until_some("the first step has begun", || Some(versions(&w, &names)).filter(|it| it.contains(new)));
        // Within a step, whichever is ready first goes first.
        let (order, first) = match first.starts_with(new) {
            true => (["one-a", "two-a"], [new, old, old]),
            false => (["two-a", "one-a"], [old, new, old]),
        };
        for (name, expected) in order.into_iter().zip([first, [new, new, old]].map(String::from_iter)) {
            until(&format!("the versions are {expected}"), || versions(&w, &names) == expected);
            set.refresh();
            assert_eq!(versions(&w, &names), expected);
            w.work.make_ready(&deployment(name));
        }
    };
    pass_first_step('-', '1');
    w.work.make_ready(&deployment("one-b"));
    until("the rollout is complete", || set.live()["status"]["health"]["status"] == "Healthy");

    let commit = release(&w, &names, 2);
    let last = w.apps().into_iter().find(|app| app.name.ends_with('b')).unwrap();
    last.edit(json!({}).argo("refresh", "normal"));
    pass_first_step('1', '2');
    let status = last.until_synced_to(&commit);
    assert_covers(&status["operationState"]["operation"]["sync"], json!({"revision": commit, "prune": true}));
}

#[test]
fn a_change_of_the_template_is_rolled_out_and_a_failed_sync_is_not_repeated() {
    let (w, names) = (World::new(), ["one-a", "one-b"]);
    release(&w, &names, 1);
    let _ready = w.work.simulate();
    w.start();
    let set = Set::apply(&w, rolling(&w, &names, json!({})));
    until("both are deployed", || versions(&w, &names) == "11");

    let moved =
        json!({"destination": {"namespace": format!("{}-absent", w.id)}, "syncPolicy": {"retry": {"limit": 0}}});
    Set::apply(&w, rolling(&w, &names, json!({})).with(json!({"template": {"spec": moved}})));
    until("the first step is stuck", || {
        set.live()["status"]["applicationStatus"][0]["message"].to_string().contains("still out of sync")
    });
    let mark = w.cluster.audit().mark();
    set.refresh();
    set.until_condition("RolloutProgressing", "step 1");
    assert!(set_writes(&w, mark).iter().all(|write| write.contains("applicationsets")));
    assert_eq!(w.apps()[1].status()["operationState"]["phase"], "Succeeded");
}

#[test]
fn a_deleted_set_takes_its_steps_down_in_reverse() {
    let (w, names) = (World::new(), ["one-a", "one-b"]);
    release(&w, &names, 1);
    let _ready = w.work.simulate();
    w.start();
    let set = Set::apply(&w, rolling(&w, &names, json!({"deletionOrder": "Reverse"})));
    until("both are deployed", || versions(&w, &names) == "11");
    w.work.edit(&deployment("one-b"), json!({"metadata": {"finalizers": ["example.com/hold"]}}));

    w.control.delete(&Set::reference());
    until("the last step is going", || w.work.live(&deployment("one-b"))["metadata"]["deletionTimestamp"].is_string());
    assert!(w.apps()[0].live()["metadata"]["deletionTimestamp"].is_null());
    w.work.edit(&deployment("one-b"), json!({"metadata": {"finalizers": null}}));
    w.control.until_gone(&Set::reference());
    assert_eq!((set.made(), versions(&w, &names)), (String::new(), "--".to_owned()));
}
