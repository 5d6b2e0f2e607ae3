use std::time::Duration;

use argosy_model::operation::Phase::{Failed, Succeeded};
use argosy_model::resource::GroupKind;
use serde_json::json;

use crate::sandbox::objects::*;
use crate::sandbox::{Executor, Sandbox};
use crate::sync::Step;

#[test]
fn phases_waves_and_kinds_go_in_order() {
    let pre = || job("pre").hook("PreSync", "");
    for (git, story) in [
        (vec![job("post").hook("PostSync", ""), map("a").wave(-9), pre().wave(9)], "create pre, create a, create post"),
        (vec![map("a").wave(1), claim("b"), map("c"), map("d").hook("Skip", "")], "create c, create b, create a"),
        (vec![pre(), namespace("work").wave(5)], "create work, create pre"),
        (vec![widget("a"), widget_crd().wave(5)], "create widgets, create a"),
    ] {
        let mut sandbox = Sandbox::new(git);
        assert_eq!(Executor::manual(json!({})).run(&mut sandbox), Ok(Succeeded));
        assert_eq!(sandbox.story(), story);
    }
}

#[test]
fn a_wave_waits_for_the_health_of_the_one_before() {
    for (git, ending, story) in [
        (vec![claim("slow")], Ok(Succeeded), "create slow"),
        (
            vec![claim("slow"), map("a").wave(1)],
            Err("waiting for healthy state of PersistentVolumeClaim work/slow".into()),
            "create slow",
        ),
        (vec![claim("bad"), map("a").wave(1)], Ok(Failed), "create bad"),
        (vec![map("invalid"), claim("peer"), map("a").wave(1)], Ok(Failed), "create peer"),
    ] {
        let mut sandbox = Sandbox::new(git);
        assert_eq!(Executor::manual(json!({})).run(&mut sandbox), ending);
        assert_eq!(sandbox.story(), story);
    }
}

#[test]
fn a_changed_custom_resource_gets_the_wave_delay_unless_it_shows_that_it_is_current() {
    for (quiet_for, observed, goes_on) in [(0, None, false), (0, Some(1), false), (0, Some(2), true), (2, None, true)] {
        let (mut sandbox, mut sync) = (Sandbox::new([widget("a"), map("b").wave(1)]), Executor::manual(json!({})));
        assert!(sync.run(&mut sandbox).is_err());
        sandbox.edit("a", json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed}}));
        sync.quiet_for = Duration::from_secs(quiet_for);
        assert_eq!(matches!(sync.step(&mut sandbox), Step::Act(_)), goes_on, "{quiet_for} {observed:?}");
    }
}

#[test]
fn a_refusal_stops_the_sync_before_any_change() {
    let unserved = [(GroupKind::new("example.com", "Widget"), "v1".to_owned())];
    for culprit in [map("forbidden"), map("malformed"), map("malformed").hook("SyncFail", ""), widget("unserved")] {
        let mut sandbox = Sandbox::new([map("a"), culprit.clone().wave(1)]);
        sandbox.unserved.extend(unserved.clone());
        let mut sync = Executor::manual(json!({}));
        assert_eq!((sync.run(&mut sandbox), sandbox.story()), (Ok(Failed), String::new()), "{culprit}");
        assert!(sync.state.message.contains(culprit["metadata"]["name"].as_str().unwrap()));
    }
}

#[test]
fn the_wait_for_a_kind_starts_with_its_own_wave() {
    let mut sandbox = Sandbox::new([claim("slow"), widget("a").wave(1).options("SkipDryRunOnMissingResource=true")]);
    sandbox.unserved.insert((GroupKind::new("example.com", "Widget"), "v1".into()));
    let mut sync = Executor::manual(json!({}));
    assert!(sync.run(&mut sandbox).is_err());
    sandbox.edit("slow", json!({"status": {"phase": "Bound"}}));
    sync.quiet_for = Duration::from_secs(300);
    assert!(matches!(sync.step(&mut sandbox), Step::Wait(wait) if wait.for_kind));
    sync.quiet_for += Duration::from_secs(30);
    assert_eq!(sync.run(&mut sandbox), Ok(Failed));
}

#[test]
fn options_choose_what_is_written() {
    let select = json!({"resources": [{"kind": "ConfigMap", "name": "b"}]});
    for (mut sync, story) in [
        (Executor::manual(json!({})), "create hook, touch a, update b"),
        (Executor::automated(json!({})), "create hook, update b"),
        (Executor::manual(json!({"syncOptions": ["ApplyOutOfSyncOnly=true"]})), "create hook, update b"),
        (Executor::manual(json!({"syncStrategy": {"apply": {}}})), "touch a, update b"),
        (Executor::manual(select), "update b"),
        (Executor::manual(json!({"dryRun": true, "prune": true})), ""),
    ] {
        let git = [map("a"), changed("b"), map("hook").hook("PreSync", "")];
        let mut sandbox = Sandbox::after([map("a"), map("b"), map("old")], git);
        assert_eq!(sync.run(&mut sandbox), Ok(Succeeded));
        assert_eq!(sandbox.story(), story);
    }
}

#[test]
fn force_makes_anew_only_what_is_ours() {
    for (options, owner, ending, story) in [
        ("", "shop", Failed, ""),
        ("Force=true", "shop", Succeeded, "delete fixed, create fixed"),
        ("Force=true,Replace=true", "shop", Succeeded, "delete fixed, create fixed"),
        ("Force=true", "other", Failed, ""),
        ("Force=true,Replace=true", "other", Failed, ""),
    ] {
        let mut sandbox = Sandbox::after([map("fixed")], [changed("fixed").options(options)]);
        sandbox.edit("fixed", json!({}).argo("tracking-id", &format!("{owner}:/ConfigMap:work/fixed")));
        assert_eq!((Executor::manual(json!({})).run(&mut sandbox), sandbox.story()), (Ok(ending), story.into()));
    }
}

#[test]
fn a_shared_object_fails_the_sync_on_request() {
    for (options, ending) in [(json!([]), Succeeded), (json!(["FailOnSharedResource=true"]), Failed)] {
        let mut sandbox = Sandbox::after([map("a")], [map("a")]);
        sandbox.edit("a", json!({}).argo("tracking-id", "other:/ConfigMap:work/a"));
        assert_eq!(Executor::manual(json!({"syncOptions": options})).run(&mut sandbox), Ok(ending));
    }
}

#[test]
fn dry_runs_are_spent_only_where_they_add_something() {
    let hook = || job("hook").hook("PreSync", "");
    for (earlier, git, expected) in [
        (vec![map("a")], vec![map("a"), map("b")], vec![]),
        (vec![], vec![map("a"), map("b")], vec![("a", true), ("b", true)]),
        (vec![], vec![hook(), map("a")], vec![("hook", true), ("a", true)]),
        (vec![hook(), map("a")], vec![hook(), changed("a")], vec![("hook", false), ("a", false)]),
        (vec![], vec![map("a"), widget("b").wave(1)], vec![("a", true), ("b", true)]),
        (vec![], vec![hook(), widget("a")], vec![("hook", true)]),
        (vec![], vec![widget_crd(), widget("a")], vec![("widgets", true)]),
    ] {
        let Step::Check(checks) = Executor::automated(json!({})).step(&mut Sandbox::after(earlier, git)) else {
            panic!()
        };
        let checks: Vec<_> = checks.iter().map(|check| (check.task.key.name.as_str(), check.values_count)).collect();
        assert_eq!(checks, expected);
    }
}
