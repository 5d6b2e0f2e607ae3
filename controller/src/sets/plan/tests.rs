use std::sync::Arc;

use argosy_generators::set::{ApplicationSet, Spec};
use argosy_model::application::Metadata;
use argosy_model::settings::{DeletionBrake, Settings};
use argosy_model::status::{HealthCode, SyncCode};
use jiff::Timestamp;
use serde_json::json;

use super::brake::{APPROVAL, Deletions};
use super::rollout::{Progress, Standings};
use super::status::{Findings, Reason};
use super::update::Rules;
use super::*;
use crate::sets::child::{Activity, Child};
use crate::sets::family::Children;

fn spec(spec: Value) -> Arc<Spec> {
    ApplicationSet::from_value(json!({"metadata": {}, "spec": spec})).unwrap().spec.unwrap()
}

fn second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn patch(set: Value, live: Value, wanted: Value) -> Result<Option<Value>, String> {
    let metadata = Metadata { name: "set".to_owned(), uid: "1".to_owned(), ..Metadata::default() };
    let rules = Rules { set: &metadata, spec: &spec(set), settings: &Settings::default().sets };
    let live = if live["metadata"]["ownerReferences"].is_null() { rules.creation(live) } else { live };
    rules.patch("app", &Child::parse(live.to_string().as_bytes()).unwrap().shape(), &wanted)
}

#[test]
fn only_what_differs_is_patched_and_what_others_own_is_kept() {
    let hook = "post-delete-finalizer.argocd.argoproj.io/cleanup";
    let annotations = json!({"notified.notifications.argoproj.io": "x", "mine": "x"});
    let source =
        json!({"repoURL": "u", "directory": {"recurse": false}, "kustomize": {"patches": [{"target": {"name": ""}}]}});
    let mut live = json!({"metadata": {"annotations": annotations, "finalizers": [hook, "a"]}, "spec": {"source": source, "syncPolicy": {}}});
    let wanted = json!({"metadata": {"finalizers": ["a"]}, "spec": {"project": "default", "source": {"repoURL": "u", "kustomize": {"patches": [{"target": {}}]}}}});
    let set = json!({"preservedFields": {"annotations": ["mine"]}});
    assert_eq!(patch(set.clone(), live.clone(), wanted.clone()), Ok(None));

    (live["metadata"]["labels"], live["spec"]["source"]["path"]) = (json!({"stray": "x"}), "edited".into());
    live["metadata"]["finalizers"] = json!([hook]);
    let expected = json!({"metadata": {"labels": null, "finalizers": ["a", hook]}, "spec": {"source": {"path": null}}});
    assert_eq!(patch(set, live, wanted), Ok(Some(expected)));
}

#[test]
fn an_application_is_adopted_unless_something_else_controls_it() {
    let owned_by = |owner: Value| {
        patch(json!({}), json!({"metadata": {"ownerReferences": [owner]}, "spec": {}}), json!({"spec": {}}))
    };
    let uids = |owner| {
        argosy_model::json::items(&owned_by(owner).unwrap().unwrap()["metadata"]["ownerReferences"])
            .iter()
            .map(|it| it["uid"].clone())
            .collect::<Value>()
    };
    assert_eq!(uids(json!({"kind": "Team", "uid": "2"})), json!(["2", "1"]));
    assert_eq!(uids(json!({"kind": "ApplicationSet", "name": "set", "uid": "0", "controller": true})), json!(["1"]));
    let rival = json!({"kind": "ApplicationSet", "name": "rival", "uid": "2", "controller": true});
    assert!(owned_by(rival).unwrap_err().contains("rival"));
}

#[test]
fn ignored_parts_survive_a_change_of_the_list_that_holds_them() {
    let jq =
        [r#".spec.sources[] | select(.repoURL == "a").targetRevision"#, r#".spec.info[] | select(.name == "note")"#];
    let set = json!({"ignoreApplicationDifferences": [
        {"jqPathExpressions": jq, "jsonPointers": ["/spec/syncPolicy/automated"]},
        {"name": "another", "jsonPointers": ["/spec"]},
    ]});
    let source = |url, revision| json!({"repoURL": url, "targetRevision": revision});
    let info = |name| json!({"name": name, "value": ""});
    let live = json!({"metadata": {}, "spec": {"sources": [source("a", "hotfix"), source("b", "1")], "info": [info("note")], "syncPolicy": {"automated": {}}}});
    let wanted = |sources, info| json!({"spec": {"sources": sources, "info": info}});
    assert_eq!(
        patch(set.clone(), live.clone(), wanted(json!([source("a", "1"), source("b", "1")]), json!([]))),
        Ok(None)
    );
    let expected = wanted(json!([source("b", "2"), source("a", "hotfix")]), json!([info("note"), info("new")]));
    assert_eq!(
        patch(set, live, wanted(json!([source("b", "2"), source("a", "2")]), json!([info("new")]))),
        Ok(Some(expected))
    );
}

fn desired(steps: impl IntoIterator<Item = (usize, Option<usize>)>) -> Desired {
    let applications = steps.into_iter().map(|(name, step)| (name.to_string(), Wanted { step, ..Wanted::default() }));
    Desired { applications: applications.collect(), ..Desired::default() }
}

fn children(all: impl IntoIterator<Item = Child>) -> Children {
    all.into_iter().enumerate().map(|(name, child)| (name.to_string(), child.into())).collect()
}

#[test]
fn the_brake_needs_both_figures_and_an_approval_from_after_it_came_on() {
    for (old, new, kept, held_since, approved, expected) in [
        (18, 0, 9, None, None, "free"),
        (21, 0, 11, None, None, "free"),
        (20, 0, 10, None, None, "held"),
        (20, 0, 0, None, Some(200), "held"),
        (20, 0, 0, Some(100), Some(99), "held"),
        (20, 0, 0, Some(100), Some(100), "approved"),
        (20, 50, 0, Some(100), None, "held"),
    ] {
        let family = children(
            (0..old + new).map(|n| Child { created: second(if n < old { 0 } else { 100 }), ..Child::default() }),
        );
        let wanted = desired((old - kept..old + new).map(|name| (name, None)));
        let annotations = approved.map(|at| (APPROVAL.to_owned(), second(at).to_string())).into_iter().collect();
        let set = Metadata { annotations, ..Metadata::default() };
        let verdict = match brake::decide(&wanted, &family, &set, DeletionBrake::default(), held_since.map(second)) {
            Deletions::Free(names) if names.len() == old - kept => "free",
            Deletions::Approved(names) if names.len() == old - kept => "approved",
            Deletions::Held(message) if message.contains("deleted: 0, 1, ") => {
                let outgrown = [0, 1].map(|more| brake::outgrows(&vec![String::new(); old - kept + more], &message));
                assert_eq!(outgrown, [false, true]);
                "held"
            }
            other => panic!("{other:?}"),
        };
        assert_eq!(verdict, expected, "{old} {new} {kept} {held_since:?} {approved:?}");
    }
}

fn strategy(max_update: Value) -> Strategy {
    let steps = json!([{}, {"maxUpdate": max_update}, {}]);
    spec(json!({"strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}}})).strategy.clone()
}

/// Healthy, due, progressing, running, stuck, or with a status that is old or about another spec.
fn child(letter: char) -> Child {
    let (activity, sync, health) = match letter {
        'h' => (Activity::Idle, SyncCode::Synced, HealthCode::Healthy),
        'd' | 's' => (Activity::Idle, SyncCode::OutOfSync, HealthCode::Healthy),
        'p' => (Activity::Idle, SyncCode::Synced, HealthCode::Progressing),
        'r' => (Activity::Running, SyncCode::Synced, HealthCode::Healthy),
        'o' => (Activity::Outdated, SyncCode::Synced, HealthCode::Healthy),
        _ => (Activity::Mismatched, SyncCode::Synced, HealthCode::Healthy),
    };
    Child { activity, sync, health, was_tried: letter == 's', ..Child::default() }
}

/// `steps` has a letter for each Application, and a space between steps.
fn roll(steps: &str, max_update: Value, before: &Standings) -> rollout::Rollout {
    let members =
        || steps.split(' ').enumerate().flat_map(|(step, letters)| letters.chars().map(move |letter| (step, letter)));
    let wanted = desired(members().map(|(step, _)| Some(step)).enumerate());
    rollout::decide(
        &strategy(max_update),
        &wanted,
        &children(members().map(|(_, letter)| child(letter))),
        |_| true,
        before,
        second(0),
    )
}

#[test]
fn a_step_starts_only_after_those_before_it_and_within_its_limit() {
    for (steps, max_update, next, ahead) in [
        ("dd dd d", json!(null), "01", ""),
        ("hh dd d", json!(null), "23", "01"),
        ("h  d", json!(null), "1", "0"),
        ("h ddd d", json!(1), "1", "0"),
        ("h pdd d", json!(2), "2", "0"),
        ("h sdd d", json!("10%"), "", "0"),
        ("h hddd d", json!("50%"), "23", "0"),
        ("h dd d", json!("0%"), "", "0"),
    ] {
        let rollout = roll(steps, max_update, &Standings::new());
        assert_eq!((rollout.next.concat(), rollout.ahead.concat()), (next.to_owned(), ahead.to_owned()), "{steps}");
    }
    for unfinished in "prsom".chars() {
        assert!(roll(&format!("h{unfinished} d"), json!(null), &Standings::new()).next.is_empty(), "{unfinished}");
    }
}

#[test]
fn drift_after_a_rollout_is_left_alone_but_bad_health_holds_the_next_step() {
    let before = roll("h d", json!(null), &Standings::new()).standings;
    assert_eq!(roll("d d", json!(null), &before).next, ["1"]);
    let unwell = roll("p d", json!(null), &before);
    assert_eq!((unwell.next.len(), unwell.standings["0"].status), (0, Progress::Healthy));
    let respecified = roll("m d", json!(null), &before).standings;
    assert_eq!(roll("d d", json!(null), &respecified).next, ["0"]);
}

#[test]
fn a_status_is_bounded_and_the_same_findings_change_nothing() {
    let rollout = roll(&format!("{} d", "h".repeat(9000)), json!(null), &Standings::new());
    let (family, problems) = (children(vec![child('h'); 9001]), [Reason::Template.because("x".repeat(1 << 20))]);
    let (held, rollout) = (Some("why"), Some(&rollout));
    let found = Findings {
        namespace: "n",
        children: &family,
        problems: &problems,
        held,
        rollout,
        is_rollout_known: true,
        bytes_taken: 600 << 10,
        most_listed: 0,
    };
    let first = status::next(&Value::Null, &found, second(1));
    assert!(first.to_string().len() < 700 << 10);
    assert_eq!((&first["resourcesCount"], status::hold(&first)), (&json!(9001), Some((second(1), "why"))));
    assert!(status::standings(&first).contains_key("9000"));
    assert_eq!(status::next(&first, &found, second(2)), first);
    assert_eq!(status::next(&first, &Findings { rollout: None, is_rollout_known: false, ..found }, second(2)), first);
}
