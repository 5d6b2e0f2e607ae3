//! When generators run.

use super::*;
use crate::mock::ok;

/// One Application for the input's `zone`, with the token as its note.
fn echo(call: &Call) -> (String, Value) {
    let note = call.headers["authorization"].trim_start_matches("Bearer ");
    ok(json!({"output": {"parameters": [{"name": call.body["input"]["parameters"]["zone"], "note": note}]}}))
}

fn webhook(w: &World, event: &str, body: Value) {
    let request = http::Request::post("/api/webhook").header("x-gitlab-event", event).body(body.to_string());
    assert_eq!(w.fleet.coordinators()[0].send(request.unwrap()).unwrap().status(), 200);
}

#[test]
fn a_plugin_runs_for_a_new_input_a_new_token_or_a_refresh_and_for_nothing_else() {
    let (w, mock) = (World::new(), Mock::start(echo));
    let plugin = mock.as_plugin(&w, json!({"zone": "{{.zone}}"}));
    let zones = |zones: &[&str]| {
        let elements: Value = zones.iter().map(|zone| json!({"zone": zone})).collect();
        json!({"generators": [{"matrix": {"generators": [{"list": {"elements": elements}}, plugin]}}]})
    };
    w.start();
    let set = Set::apply(&w, zones(&["north"]));
    set.until_made("north=first");

    w.control.edit(&application("north"), json!({"metadata": {"annotations": {"note": "edited"}}}));
    set.until_made("north=first");
    let uid =
        w.control.edit(&application("north"), json!({"metadata": {"finalizers": null}}))["metadata"]["uid"].take();
    w.control.delete(&application("north"));
    until("it is made again", || {
        ![&uid, &Value::Null].contains(&&w.control.live(&application("north"))["metadata"]["uid"])
    });
    w.control.edit(&secret("plugin", json!({})), json!({"metadata": {"annotations": {"unrelated": "x"}}}));
    Set::apply(&w, zones(&["north", "south"])).until_made("north=first south=first");
    assert_eq!(mock.calls().len(), 2);

    w.control.apply(&secret("plugin", json!({"token": "second"})));
    set.until_made("north=second south=second");
    set.refresh();
    assert_eq!(mock.calls().len(), 6);
    assert_eq!(w.fleet.shards()[0].total("argosy_generator_runs_total"), 6.0);
}

#[test]
fn an_unchanged_answer_writes_nothing_and_a_failure_deletes_nothing() {
    let (w, mock) = (World::new(), Mock::start(echo));
    let plugin = mock.as_plugin(&w, json!({"zone": "a"})).with(json!({"plugin": {"requeueAfterSeconds": 1}}));
    w.commit(files! {"a/a.yaml" => config_map("a", "")});
    w.start();
    let set = Set::apply(&w, json!({"generators": [plugin]}));
    until("the status is complete", || set.live()["status"]["resources"][0]["status"] == "OutOfSync");
    let more_calls = || {
        let before = mock.calls().len();
        until("the plugin runs twice more", || mock.calls().len() >= before + 2);
    };
    more_calls();
    let mark = w.cluster.audit().mark();
    more_calls();
    assert_eq!(set_writes(&w, mark), [""; 0]);

    mock.respond(|_| ("500 Broken".to_owned(), json!("first")));
    set.until_condition("ErrorOccurred", "500");
    w.control.edit(&application("a"), json!({"metadata": {"annotations": {"note": "edited"}}}));
    set.until_made("a=first");
    mock.respond(echo);
    set.until_condition("ResourcesUpToDate", "");
    assert!(!set_writes(&w, mark).iter().any(|write| write.starts_with("delete")));
}

#[test]
fn webhooks_renew_git_and_pull_request_generators() {
    let w = World::new();
    let request =
        |iid: u8| json!({"iid": iid, "title": "t", "source_branch": "b", "target_branch": "main", "sha": "1"});
    let mock = Mock::start(move |_| ok(json!([request(1)])));
    w.commit(files! {"sites/a.yaml" => json!({"name": "a"})});
    let git = json!({"git": {"repoURL": w.repo.url, "files": [{"path": "sites/*.yaml"}], "requeueAfterSeconds": 0}});
    let template = json!({"metadata": {"name": "mr-{{.number}}"}, "spec": {"source": {"path": "."}}});
    let requests = json!({"pullRequest": {"gitlab": {"api": mock.url, "project": "team/shop"}, "template": template}});
    w.start();
    let set = Set::apply(&w, json!({"generators": [git, requests]}));
    set.until_made("a mr-1");

    w.commit(files! {"sites/b.yaml" => json!({"name": "b"})});
    let project = json!({"web_url": w.repo.url.trim_end_matches(".git"), "default_branch": "main"});
    webhook(&w, "Push Hook", json!({"object_kind": "push", "ref": "refs/heads/main", "project": project}));
    set.until_made("a b mr-1");
    assert_eq!(mock.calls().len(), 1);

    mock.respond(move |_| ok(json!([request(2)])));
    let project = json!({"id": 7, "path_with_namespace": "team/shop", "web_url": format!("{}/team/shop", mock.url)});
    webhook(
        &w,
        "Merge Request Hook",
        json!({"object_kind": "merge_request", "project": project, "object_attributes": {"action": "open"}}),
    );
    set.until_made("a b mr-2");
}

#[test]
fn a_commit_that_moves_an_application_between_generators_does_not_delete_it() {
    let w = World::new();
    w.commit(files! {"old/a.yaml" => json!({"name": "a", "note": "old"})});
    let git = |folder: &str, seconds: u32| json!({"git": {"repoURL": w.repo.url, "files": [{"path": folder}], "requeueAfterSeconds": seconds}});
    w.start();
    let set = Set::apply(&w, json!({"generators": [git("old", 1), git("new", 3600)]}));
    set.until_made("a=old");
    w.repo.git(&["rm", "old/a.yaml"]).unwrap();
    w.commit(files! {"new/a.yaml" => json!({"name": "a", "note": "new"})});
    set.until_made("a=new");
    assert!(!set_writes(&w, w.started).iter().any(|write| write.starts_with("delete")));
}

#[test]
fn an_edit_that_asks_for_a_refresh_deletes_nothing_on_the_old_answers() {
    let w = World::new();
    w.commit(files! {"sites/a.yaml" => json!({"name": "a"})});
    let git = json!({"git": {"repoURL": w.repo.url, "files": [{"path": "sites/*.yaml"}], "requeueAfterSeconds": 0}});
    w.start();
    let set = Set::apply(&w, json!({"generators": [git, {"list": {"elements": [{"name": "b"}]}}]}));
    set.until_made("a b");
    w.commit(files! {"sites/b.yaml" => json!({"name": "b", "note": "moved"})});
    w.control.edit(&Set::reference(), json!({"spec": {"generators": [git]}}).argo(REFRESH, "true"));
    set.until_made("a b=moved");
    assert!(!set_writes(&w, w.started).iter().any(|write| write.starts_with("delete")));
}
