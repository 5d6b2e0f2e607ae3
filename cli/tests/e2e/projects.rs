//! A project's rules, as a running fleet applies them.

use crate::world::*;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

#[test]
fn rules_hold_at_comparison_at_a_sync_and_at_a_deletion() {
    let w = World::new();
    let elsewhere = w.namespace("elsewhere");
    let (a, login, far) =
        (config_map("a", ""), secret("login", json!({})), config_map("far", "").inside(&elsewhere.name));
    let commit = w.commit(files! {"web/a.yaml" => [&a, &login.wave(1), &far.wave(1)]});
    w.start();
    let app = w.app_with("web", json!({"metadata": {"finalizers": [FINALIZER]}}));
    let denying =
        |namespace: &Namespace| json!({"destinations": [{"server": "*", "namespace": format!("!{}", namespace.name)}]});
    for (rules, words) in [
        (json!({"sourceRepos": ["*", format!("!{}", w.repo.url)]}), "sourceRepos"),
        (denying(&w.work), "destinations"),
        (json!({"permitOnlyProjectScopedClusters": true}), "permitOnlyProjectScopedClusters"),
    ] {
        w.project("default", rules);
        app.until_unknown("InvalidSpecError", &[words]);
        app.sync_fails(words);
    }
    w.project("default", json!({"signatureKeys": [{"keyID": "4AEE18F83AFDEB23"}]}));
    assert!(app.until_condition("SyncError").contains("signatureKeys"));
    app.sync_fails("signatureKeys");

    let no_secrets = json!({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]});
    let until_forbidden = |kind, name| until("the rule is known", || app.resource(kind, name)["status"] == "Unknown");
    for (rules, kind, name) in [(no_secrets.clone(), "Secret", "login"), (denying(&elsewhere), "ConfigMap", "far")] {
        w.project("default", rules);
        until_forbidden(kind, name);
        app.sync_fails(name);
    }
    assert!(!w.work.has(&a));

    w.project("default", json!({}));
    until("the rule is gone", || app.resource("ConfigMap", "far")["status"] == "OutOfSync");
    app.sync();
    app.until_clean_at(&commit);
    w.project("global", no_secrets);
    w.settings(json!({"globalProjects": [{"projectName": "global", "labelSelector": {}}]}));
    until_forbidden("Secret", "login");
    app.delete();
    w.assert_settled();
    assert_eq!([&a, &far, &login].map(|manifest| w.work.has(manifest)), [false, false, true]);
}

#[test]
fn a_window_holds_syncs_until_it_is_lifted_and_may_let_a_person_through() {
    let w = World::new();
    let deny = |manual| {
        let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"], "manualSync": manual});
        w.project("default", json!({"syncWindows": [window]}));
    };
    deny(false);
    let first = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    w.start();
    let app = w.auto_app("web");
    assert!(app.until_sync("OutOfSync")["operationState"].is_null());
    app.start_operation(json!({}));
    app.until_operation_says("sync window");
    assert_eq!(w.created("configmaps"), [""; 0]);
    deny(true);
    app.until_clean_at(&first);

    let second = w.commit(files! {"web/a.yaml" => config_map("a", "two")});
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": second}}));
    w.assert_settled();
    w.project("default", json!({}));
    app.until_clean_at(&second);
    w.assert_settled();
}

#[test]
fn syncs_and_deletions_have_only_the_rights_of_the_service_account() {
    let w = World::new();
    w.settings(json!({"application.sync.impersonation.enabled": "true"}));
    let (a, login) = (config_map("a", ""), secret("login", json!({})));
    w.commit(files! {"web/a.yaml" => [&a, &login]});
    w.start();
    let app = w.app_with("web", json!({"metadata": {"finalizers": [FINALIZER]}}));
    app.sync_fails("destinationServiceAccounts");

    let rbac = "rbac.authorization.k8s.io";
    let grant = |resources: &[&str], verbs: &[&str]| {
        let rules = json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": verbs}]});
        w.work.apply(&object(&format!("{rbac}/v1"), "Role", "deployer").with(rules));
    };
    grant(&["configmaps"], &["*"]);
    w.work.apply(&object(&format!("{rbac}/v1"), "RoleBinding", "deployer").with(json!({
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "deployer"},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": w.work.name}],
    })));
    let account = json!({"server": IN_CLUSTER, "namespace": "*", "defaultServiceAccount": "deployer"});
    w.project("default", json!({"destinationServiceAccounts": [account]}));
    until("what is permitted is synced", || app.sync_with(json!({}))["phase"] != "Succeeded" && w.work.has(&a));
    let user = format!("system:serviceaccount:{}:deployer", w.work.name);
    app.sync_fails(&user);
    assert!(!w.work.has(&login));
    w.assert_settled();

    grant(&["configmaps"], &["get"]);
    until("the right is gone", || app.sync_fails(&user)["message"].as_str().unwrap().contains("configmaps"));
    app.start_deletion();
    assert!(app.until_condition("DeletionError").contains(&user) && w.work.has(&a));
    w.settings(json!({}));
    app.until("is gone", Value::is_null);
    w.assert_settled();
}

#[test]
fn a_project_admits_other_namespaces_by_name_and_outlives_their_applications() {
    let mut w = World::new();
    let team = w.namespace("team");
    w.fleet.environment.push(("ARGOSY_APPLICATION_NAMESPACES".into(), team.name.as_str().into()));
    let commit = w.commit(files! {"web/a.yaml" => config_map("a", "")});
    w.start();
    let automated = json!({"spec": {"syncPolicy": {"automated": {}}}});
    let app = w.app_with("web", automated.inside(&team.name));
    app.until_unknown("InvalidSpecError", &["sourceNamespaces"]);
    w.project("default", json!({"sourceNamespaces": [team.name]}));
    app.until_clean_at(&commit);
    let id = format!("{}_{}:/ConfigMap:{}/a", team.name, app.name, w.work.name);
    w.work.until_matches(&config_map("a", "").argo("tracking-id", &id));

    w.project("unused", json!({}));
    let [used, unused] = ["default", "unused"].map(|name| object(ARGO_API, "AppProject", name));
    for project in [&used, &unused] {
        w.control.edit(project, json!({"metadata": {"finalizers": [FINALIZER]}}));
        w.control.delete(project);
    }
    w.control.until_gone(&unused);
    app.refresh();
    w.assert_settled();
    assert!(w.control.has(&used));
    app.delete();
    w.control.until_gone(&used);
}
