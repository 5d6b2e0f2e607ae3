use argosy_model::operation::Phase::{self, Failed, Succeeded};
use serde_json::json;

use crate::sandbox::objects::*;
use crate::sandbox::{Executor, Sandbox, at};
use crate::sync::Progress;

#[test]
fn delete_policies_run_when_the_sync_has_ended() {
    let report = || map("report").hook("SyncFail", "");
    for (name, policy, ending, story) in [
        ("good", "", Succeeded, "create good, create a"),
        ("good", "HookSucceeded", Succeeded, "create good, create a, delete good"),
        ("good", "HookFailed", Succeeded, "create good, create a"),
        ("bad", "HookSucceeded", Failed, "create bad, create report"),
        ("bad", "HookFailed", Failed, "create bad, create report, delete bad"),
    ] {
        let mut sandbox = Sandbox::new([job(name).hook("PreSync", policy), map("a"), report()]);
        assert_eq!((Executor::manual(json!({})).run(&mut sandbox), sandbox.story()), (Ok(ending), story.into()));
    }
}

#[test]
fn a_named_hook_is_made_anew_for_each_phase_and_operation() {
    let mut sandbox = Sandbox::new([job("h").hook("PreSync,PostSync", "")]);
    for id in ["first", "second"] {
        assert_eq!(Executor { id, ..Executor::manual(json!({})) }.run(&mut sandbox), Ok(Succeeded));
    }
    assert_eq!(sandbox.story(), ["create h"; 4].join(", delete h, "));
}

#[test]
fn a_generated_name_belongs_to_one_attempt() {
    let hook = job("").hook("Sync", "").with(json!({"metadata": {"generateName": "x".repeat(80)}}));
    let mut sandbox = Sandbox::new([hook.clone(), hook]);
    for (id, retry_count, jobs) in [("first", 0, 2), ("first", 0, 2), ("first", 1, 4), ("second", 0, 6)] {
        let mut sync = Executor { id, ..Executor::manual(json!({})) };
        sync.state.retry_count = retry_count;
        assert_eq!((sync.run(&mut sandbox), sandbox.objects.len()), (Ok(Succeeded), jobs));
    }
    assert!(sandbox.names().iter().all(|name| name.len() == 63));
}

#[test]
fn a_hook_that_argo_cd_started_is_followed_not_repeated() {
    let name = format!("h-abcdef1-presync-{}", at(0).as_second());
    let generated = job("").hook("PreSync", "").with(json!({"metadata": {"generateName": "h-"}}));
    let mut sandbox = Sandbox::after([job(&name).hook("PreSync", "")], [generated, map("a")]);
    let mut sync = Executor::manual(json!({}));
    let result = json!({"revision": "abcdef1234", "resources": [{
        "group": "batch", "version": "v1", "kind": "Job", "namespace": "work", "name": name,
        "hookType": "PreSync", "syncPhase": "PreSync", "hookPhase": "Running",
    }]});
    let result = sync.state.sync_result.insert(serde_json::from_value(result).unwrap());
    sync.progress = Progress::resume(&result.resources);
    assert_eq!((sync.run(&mut sandbox), sandbox.story()), (Ok(Succeeded), "create a".into()));
}

#[test]
fn someone_elses_job_is_not_cleared_away_for_a_hook() {
    let mut sandbox = Sandbox::after([job("h")], [job("h").hook("PreSync", "")]);
    sandbox.edit("h", json!({"metadata": {"annotations": null}}));
    assert_eq!((Executor::manual(json!({})).run(&mut sandbox), sandbox.story()), (Ok(Failed), String::new()));
}

#[test]
fn a_running_hook_goes_when_the_sync_is_terminated_or_a_person_deletes_it() {
    for terminated in [true, false] {
        let mut sandbox = Sandbox::new([job("slow").hook("PreSync", ""), map("a")]);
        let mut sync = Executor::manual(json!({}));
        assert_eq!(sync.run(&mut sandbox), Err("waiting for completion of hook Job.batch work/slow".into()));
        if terminated {
            sync.state.phase = Phase::Terminating;
        } else {
            sandbox.edit("slow", json!({"metadata": {"deletionTimestamp": at(1)}}));
        }
        assert_eq!((sync.run(&mut sandbox), sandbox.objects.len()), (Ok(Failed), 0), "{terminated}");
    }
}

#[test]
fn an_heir_that_finds_a_hook_repeats_nothing_that_led_to_it() {
    let task = || job("task").options("Force=true,Replace=true");
    for (git, ending, story) in [
        (vec![task(), job("h").hook("PostSync", "")], Succeeded, "delete task, create task, create h"),
        (vec![map("invalid"), job("h").hook("SyncFail", "")], Failed, "create h"),
    ] {
        let (mut sandbox, mut sync) = (Sandbox::after([task()], git), Executor::manual(json!({})));
        while !sandbox.names().contains(&"h") {
            sync.step(&mut sandbox);
            sandbox.tick();
        }
        assert!(!sync.stored.is_empty());
        sync.crash();
        assert_eq!((sync.run(&mut sandbox), sandbox.story()), (Ok(ending), story.into()));
    }
}
