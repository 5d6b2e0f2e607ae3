//! Generators that read the control cluster or a provider.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;
use crate::mock::ok;

#[test]
fn clusters_are_selected_by_their_version_and_leave_with_their_secret() {
    let w = World::new();
    let _east = w.register("east", &w.cluster);
    let east = object("v1", "Secret", "cluster-east");
    let selector =
        json!({"matchExpressions": [{"key": "argocd.argoproj.io/kubernetes-version", "operator": "Exists"}]});
    let template = json!({"spec": {"destination": {"server": "{{.server}}"}}});
    w.start();
    let set = Set::apply(&w, json!({"generators": [{"clusters": {"selector": selector}}], "template": template}));
    set.until_condition("ResourcesUpToDate", "");
    assert_eq!(set.made(), "");

    w.control.edit(&east, json!({"metadata": {"labels": {"argocd.argoproj.io/auto-label-cluster-info": "true"}}}));
    set.until_made("east");
    let version = w.control.live(&east)["metadata"]["labels"]["argocd.argoproj.io/kubernetes-version"].take();
    assert!(version.as_str().unwrap().starts_with("v1."), "{version}");

    w.control.edit(&east, json!({"stringData": {"config": "broken"}}));
    set.until_condition("ErrorOccurred", "cannot be used");
    assert!(w.control.live(&application("east"))["metadata"]["deletionTimestamp"].is_null());
    w.control.delete(&east);
    set.until_made("");
}

#[test]
fn another_resource_decides_on_the_clusters() {
    let w = World::new();
    let (_east, group) = (w.register("east", &w.cluster), format!("{}.example.com", w.id));
    w.cluster
        .apply(&crd(&group, "Placement").with(json!({"spec": {"versions": [{
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }]}})))
        .unwrap();
    let decide = |clusters: Value| {
        w.control.apply(&object(&format!("{group}/v1"), "Placement", "p").with(json!({"status": {"chosen": clusters}})))
    };
    decide(json!([{"cluster": "east", "note": "cheap"}, {"cluster": "unknown"}]));
    let data = json!({"apiVersion": format!("{group}/v1"), "kind": "placements", "statusListKey": "chosen", "matchKey": "cluster"});
    w.control.apply(&object("v1", "ConfigMap", "placements").with(json!({"data": data})));
    w.start();
    let generator =
        json!({"clusterDecisionResource": {"configMapRef": "placements", "name": "p", "requeueAfterSeconds": 1}});
    let set = Set::apply(&w, json!({"generators": [generator]}));
    set.until_made("east=cheap");
    decide(json!([{"cluster": "in-cluster"}]));
    set.until_made("in-cluster");
}

#[test]
fn a_token_goes_only_where_it_is_allowed_and_follows_no_redirect() {
    let (w, elsewhere) = (World::new(), Mock::start(|_| ok(json!([]))));
    let moved = format!("307 Moved\r\nLocation: {}/", elsewhere.url);
    let mock = Mock::start(move |_| (moved.clone(), Value::Null));
    let allow = |url: &str| parameters(&w, json!({"applicationsetcontroller.allowed.scm.providers": url}));
    allow(&elsewhere.url);
    w.control.apply(&secret("gitlab", json!({"token": "hunter2"})));
    w.start();
    let gitlab = json!({"api": mock.url, "project": "1", "tokenRef": {"secretName": "gitlab", "key": "token"}});
    let set = Set::apply(&w, json!({"generators": [{"pullRequest": {"gitlab": gitlab}}]}));
    set.until_condition("ErrorOccurred", "not allowed");
    assert!(mock.calls().is_empty());

    allow(&mock.url);
    set.until_condition("ErrorOccurred", "307");
    assert_eq!((&*mock.calls()[0].headers["private-token"], elsewhere.calls().len()), ("hunter2", 0));
    assert!(!format!("{}{}", set.live(), w.fleet.shards()[0].log()).contains("hunter2"));
}

#[test]
fn a_github_app_lists_an_organisations_repositories() {
    let (w, folder) = (World::new(), tempfile::tempdir().unwrap());
    let key = folder.path().join("key");
    let keygen = std::process::Command::new("ssh-keygen")
        .args(["-q", "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "", "-f"])
        .arg(&key)
        .status();
    assert!(keygen.unwrap().success());
    let mock = Mock::start(|call| match (call.target.trim_start_matches("/api/v3"), &*call.headers["authorization"]) {
        ("/users/team/installation", _) => ok(json!({"id": 5})),
        ("/app/installations/5/access_tokens", _) => {
            ok(json!({"token": "issued", "expires_at": "2999-01-01T00:00:00Z"}))
        }
        ("/orgs/team/repos?per_page=100", "Bearer issued") => {
            ok(json!([{"name": "shop", "owner": {"login": "team"}, "default_branch": "main"}]))
        }
        ("/repos/team/shop/branches/main", "Bearer issued") => ok(json!({"name": "main", "commit": {"sha": "abc"}})),
        _ => ("401 Unauthorized".to_owned(), Value::Null),
    });
    w.control.apply(&secret(
        "app",
        json!({"githubAppID": "42", "githubAppPrivateKey": std::fs::read_to_string(key).unwrap()}),
    ));
    w.start();
    let template = json!({"metadata": {"name": "{{.repository}}-{{.sha}}"}, "spec": {"source": {"path": "."}}});
    let github = json!({"api": mock.url, "organization": "team", "appSecretName": "app"});
    let set = Set::apply(&w, json!({"generators": [{"scmProvider": {"github": github}}], "template": template}));
    set.until_made("shop-abc");
    set.refresh();

    let calls = mock.calls();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(calls[1].headers["authorization"].split('.').nth(1).unwrap()).unwrap();
    assert_eq!((&serde_json::from_slice::<Value>(&claims).unwrap()["iss"], calls.len()), (&json!("42"), 6));
}
