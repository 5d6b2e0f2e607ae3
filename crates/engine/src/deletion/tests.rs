use serde_json::json;

use super::*;
use crate::sandbox::objects::*;
use crate::sandbox::{Sandbox, at};

fn deleted(git: Vec<serde_json::Value>) -> Sandbox {
    let resources = git.iter().filter(|each| each["metadata"]["annotations"]["argocd.argoproj.io/hook"].is_null());
    let mut sandbox = Sandbox::after(resources.cloned(), git.clone());
    let desired = sandbox.desired();
    sandbox.app.metadata.finalizers = vec![CASCADE.into()];
    keep_hook_finalizers(&mut sandbox.app, &desired);
    sandbox.app.metadata.deletion_timestamp = Some(at(0));
    sandbox
}

/// Goes on until the last finalizer is off, a wait does not end, or something fails.
fn run(sandbox: &mut Sandbox) -> Step {
    for _ in 0..100 {
        let (Some((finalizer, stage)), desired) = (stage(&sandbox.app), sandbox.desired()) else { return Step::Done };
        match next(&sandbox.app, stage, &desired, &sandbox.observe(&desired)) {
            Step::Act(actions) => actions.iter().for_each(|action| drop(sandbox.perform(action))),
            Step::Done => sandbox.app.metadata.finalizers.retain(|each| each != finalizer),
            Step::Wait if sandbox.tick() => {}
            stuck => return stuck,
        }
    }
    panic!("the deletion spins: {}", sandbox.story());
}

#[test]
fn what_is_deleted_and_in_which_order() {
    let kept_by_helm = map("b").with(json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    for (git, story) in [
        (vec![map("a"), map("b").wave(1), claim("c")], "delete b, delete c, delete a"),
        (vec![map("a").options("Delete=false"), kept_by_helm, namespace("work"), widget_crd()], ""),
        (vec![map("a").options("Prune=false"), namespace("work")], "delete a, delete work"),
        (
            vec![job("pre").hook("PreDelete", ""), job("post").hook("PostDelete", "HookSucceeded"), map("a")],
            "create pre, delete pre, delete a, create post, delete post",
        ),
    ] {
        let mut sandbox = deleted(git);
        assert!(matches!(run(&mut sandbox), Step::Done));
        assert_eq!(sandbox.story(), story);
        assert!(sandbox.objects.values().all(|object| !object.to_string().contains("hook-finalizer")));
    }
}

#[test]
fn an_unfinished_or_failed_hook_holds_the_cascade() {
    let mut sandbox = deleted(vec![job("slow").hook("PreDelete", ""), map("a")]);
    assert!(matches!(run(&mut sandbox), Step::Wait));
    assert_eq!(sandbox.story(), "create slow");

    let mut sandbox = deleted(vec![job("bad").hook("PreDelete", ""), map("a")]);
    for _ in 0..2 {
        let Step::Failed(message, actions) = run(&mut sandbox) else { panic!("{}", sandbox.story()) };
        assert!(message.contains("work/bad"));
        actions.iter().for_each(|action| drop(sandbox.perform(action)));
    }
    assert_eq!(sandbox.story(), "create bad, delete bad, create bad, delete bad");
}

#[test]
fn confirmation_must_come_after_the_deletion() {
    for options in ["Delete=confirm", "Prune=confirm"] {
        let mut sandbox = deleted(vec![map("a").options(options), map("b").wave(1)]);
        for (approved, left) in [(-1, 2), (0, 0)] {
            sandbox.approve_deletion(at(approved));
            run(&mut sandbox);
            assert_eq!(sandbox.objects.len(), left, "{options}");
        }
    }
}

#[test]
fn a_hook_that_argo_cd_started_is_not_repeated() {
    let git = vec![job("post").hook("PostDelete", "")];
    let mut sandbox = Sandbox::after(git.clone(), git);
    sandbox.app.metadata.finalizers = vec![POST_DELETE.into(), POST_DELETE_CLEANUP.into()];
    assert!(matches!(run(&mut sandbox), Step::Done));
    assert_eq!(sandbox.story(), "");
}

#[test]
fn a_hook_of_an_earlier_wave_does_not_hold_its_namespace() {
    let mut sandbox = deleted(vec![job("pre").hook("PreDelete", "").wave(-5), namespace("work")]);
    sandbox.edit("work", json!({"metadata": {"finalizers": ["contents"]}}));
    run(&mut sandbox);
    sandbox.edit("pre", json!({"metadata": {"deletionTimestamp": at(1)}}));
    run(&mut sandbox);
    assert_eq!(sandbox.names(), ["work"]);
}

#[test]
fn an_application_that_manages_itself_does_not_wait_for_itself() {
    let mut sandbox = deleted(vec![object("argoproj.io/v1alpha1", "Application", "shop")]);
    sandbox.edit("shop", json!({"metadata": {"uid": "app", "deletionTimestamp": at(0), "finalizers": [CASCADE]}}));
    assert!(matches!(run(&mut sandbox), Step::Done));
}

#[test]
fn only_our_finalizers_come_and_go() {
    let mut app = deleted(vec![job("post").hook("PostDelete", "")]).app;
    assert_eq!(app.metadata.finalizers, [CASCADE, POST_DELETE, POST_DELETE_CLEANUP]);
    app.metadata.finalizers.push("theirs".into());
    keep_hook_finalizers(&mut app, &Desired::default());
    assert_eq!(app.metadata.finalizers, [CASCADE, "theirs"]);
    drop_finalizers(&mut app);
    assert_eq!(app.metadata.finalizers, ["theirs"]);
}
