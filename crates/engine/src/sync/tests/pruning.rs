use argosy_model::operation::Phase::{Failed, Succeeded};
use serde_json::json;

use crate::sandbox::objects::*;
use crate::sandbox::{Executor, Sandbox, at};

fn pruning() -> Executor {
    Executor::automated(json!({"prune": true}))
}

#[test]
fn what_is_pruned_and_in_which_order() {
    let last = |name| map(name).options("PruneLast=true");
    for (earlier, git, story) in [
        (vec![map("a").wave(1), map("b").wave(2), map("c").wave(3)], vec![], "delete c, delete b, delete a"),
        (vec![map("a")], vec![map("new")], "delete a, create new"),
        (vec![last("a"), last("b").wave(1)], vec![claim("new").wave(4)], "create new, delete b, delete a"),
        (vec![widget_crd(), widget("a")], vec![], "delete a, delete widgets"),
        (vec![map("a").options("Prune=false"), job("b").hook("Sync", "")], vec![], ""),
        (vec![map("a")], vec![map("a").hook("Skip", "")], ""),
        (vec![namespace("work"), map("a")], vec![], "delete a, delete work"),
        (vec![namespace("work"), map("a")], vec![map("a")], ""),
        (vec![namespace("work"), map("a").options("Prune=false")], vec![], ""),
    ] {
        let mut sandbox = Sandbox::after(earlier, git);
        assert_eq!((pruning().run(&mut sandbox), sandbox.story()), (Ok(Succeeded), story.into()));
    }
}

#[test]
fn the_spec_protects_against_an_operation_with_no_options() {
    let mut sandbox = Sandbox::after([map("a")], []).with_spec(json!({"syncPolicy": {"syncOptions": ["Prune=false"]}}));
    assert_eq!((pruning().run(&mut sandbox), sandbox.names()), (Ok(Succeeded), vec!["a"]));
}

#[test]
fn a_failure_stops_later_pruning() {
    let mut sandbox = Sandbox::after([map("a").options("PruneLast=true")], [claim("bad")]);
    assert_eq!((pruning().run(&mut sandbox), sandbox.story()), (Ok(Failed), "create bad".into()));
}

#[test]
fn a_wave_waits_until_the_one_before_is_gone() {
    let mut sandbox = Sandbox::after([map("a"), map("b").wave(1)], []);
    sandbox.edit("b", json!({"metadata": {"finalizers": ["hold"]}}));
    assert_eq!(pruning().run(&mut sandbox), Err("waiting for deletion of ConfigMap work/b".into()));
    assert_eq!(sandbox.story(), "delete b");
}

#[test]
fn confirmation_must_be_fresh_and_also_holds_the_namespace() {
    let mut sandbox = Sandbox::after([map("a").options("Prune=confirm"), namespace("work").wave(1)], []);
    let mut sync = pruning();
    sandbox.approve_deletion(at(-1));
    assert!(sync.run(&mut sandbox).unwrap_err().contains("confirmation"));
    assert_eq!(sandbox.story(), "");
    sandbox.approve_deletion(at(0));
    assert_eq!((sync.run(&mut sandbox), sandbox.objects.len()), (Ok(Succeeded), 0));
}

#[test]
fn a_prune_keeps_its_wave_when_those_before_it_are_gone() {
    let mut sandbox = Sandbox::after([map("a"), map("b").wave(1)], [claim("slow")]);
    assert!(pruning().run(&mut sandbox).unwrap_err().contains("work/slow"));
    assert_eq!(sandbox.story(), "delete b, create slow");
}
