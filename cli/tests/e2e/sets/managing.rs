//! What a set does to its Applications.

use super::*;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

fn numbered(range: std::ops::Range<u8>) -> String {
    range.map(|number| format!("app-{number:02}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn applications_are_adopted_updated_and_deleted_but_never_taken_from_another_set() {
    let w = World::new();
    w.control.apply(&application("a").with(json!({"spec": {"project": "default", "destination": {}}})));
    w.start();
    let set = Set::apply(&w, listing("a=1 b=1"));
    set.until_made("a=1 b=1");
    assert_eq!(
        w.control.live(&application("a"))["metadata"]["ownerReferences"][0]["uid"],
        set.live()["metadata"]["uid"]
    );

    let rival = w.control.apply(&manifest(&w, "rival", listing("a=rival")));
    until("the rival gives up", || w.control.live(&rival)["status"].to_string().contains("already owned"));
    w.control.delete(&rival);
    Set::apply(&w, listing("a=2 c=2")).until_made("a=2 c=2");
    let shard = &w.fleet.shards()[0];
    until("the metrics follow", || {
        (shard.total("argocd_appset_owned_applications"), shard.total("argocd_appset_info")) == (2.0, 1.0)
    });

    w.control.delete(&Set::reference());
    set.until_made("");
    until("the metrics go", || shard.samples("argocd_appset_info").unwrap().is_empty());
}

#[test]
fn a_faulty_set_says_why_and_deletes_nothing() {
    let w = World::new();
    w.start();
    let set = Set::apply(&w, listing("a b"));
    set.until_made("a b");
    let git = json!({"git": {"repoURL": w.repo.url, "revision": "absent", "directories": [{"path": "*"}]}});
    for (change, cause) in [
        (listing("a a"), "duplicate name"),
        (listing("a B"), "not a valid name"),
        (json!({"generators": [{"list": {"elements": [{}]}}]}), "no entry for key"),
        (json!({"generators": [git]}), "absent"),
        (json!({"generators": [{"scmProvider": {"awsCodeCommit": {}}}]}), "not supported"),
        (listing("c").with(json!({"template": {"spec": {"project": "misspelt"}}})), "project misspelt"),
        (json!({"generators": null}), "generators is missing"),
        (json!({"syncPolicy": {"applicationSync": "create-only"}}), "unknown field"),
        (json!({"templatePatch": "{{range 99999999999}}{{end}}"}), "too much work"),
    ] {
        Set::apply(&w, listing("a").with(change)).until_condition("ErrorOccurred", cause);
    }
    set.refresh();
    assert!(!set_writes(&w, w.started).iter().any(|write| write.starts_with("delete")));
}

#[test]
fn a_refused_application_holds_deletions_back_and_is_retried_quietly() {
    let w = World::new();
    w.start();
    let rolling = json!({"strategy": {"type": "RollingSync", "rollingSync": {"steps": [{"maxUpdate": 0}]}}});
    let set = Set::apply(&w, listing("a").with(rolling.clone()));
    until("the status is complete", || set.live()["status"]["resources"][0]["status"].is_string());
    let bad_label = json!({"template": {"metadata": {"labels": {"a": "not a label"}}}});
    Set::apply(&w, listing("b").with(rolling).with(bad_label)).until_condition("ErrorOccurred", "cannot create b");

    let mark = w.cluster.audit().mark();
    let count = |verb| set_writes(&w, mark).iter().filter(|write| write.starts_with(verb)).count();
    until("it has tried twice more", || count("create") >= 2);
    // The audit log may record the condition's own write only after the mark.
    assert!(count("patch") <= 1 && count("delete") == 0, "{:?}", set_writes(&w, mark));
}

#[test]
fn policies_limit_what_is_written_and_outlast_the_set() {
    let w = World::new();
    parameters(&w, json!({"applicationsetcontroller.policy": "create-only"}));
    w.start();
    let own_policy = json!({"syncPolicy": {"applicationsSync": "create-update"}});
    let set = Set::apply(&w, listing("a=1 b=1").with(own_policy.clone()));
    set.until_made("a=1 b=1");
    Set::apply(&w, listing("a=2 c=2").with(own_policy)).refresh();
    assert_eq!(set.made(), "a=1 b=1 c=2");
    parameters(
        &w,
        json!({"applicationsetcontroller.policy": "create-only", "applicationsetcontroller.enable.policy.override": "true"}),
    );
    set.until_made("a=2 b=1 c=2");

    w.control.edit(&Set::reference(), json!({"metadata": {"finalizers": [FINALIZER]}}));
    w.control.delete(&Set::reference());
    w.control.until_gone(&Set::reference());
    assert!(w.apps().iter().all(|app| app.live()["metadata"]["ownerReferences"].is_null()));
    assert_eq!(set.made(), "a=2 b=1 c=2");
}

#[test]
fn an_approval_releases_one_mass_deletion() {
    let w = World::new();
    w.argosy_settings(json!({"deletionBrake": {"minimum": 3, "percent": 50}}));
    w.start();
    let set = Set::apply(&w, listing(&numbered(0..3)));
    set.until_made(&numbered(0..3));
    // More new Applications than old ones do not hide that all the old ones would go.
    Set::apply(&w, listing(&numbered(3..8))).until_condition("DeletionsHeld", "app-00, app-01, app-02");
    set.refresh();
    assert_eq!(set.made(), numbered(0..8));

    w.control.edit(&Set::reference(), json!({}).argo("deletion-approved", &jiff::Timestamp::now().to_string()));
    set.until_made(&numbered(3..8));
    set.until_condition("ResourcesUpToDate", "");
    Set::apply(&w, listing("")).until_condition("DeletionsHeld", "5 Applications");
    set.refresh();
    assert_eq!(set.made(), numbered(3..8));
}

#[test]
fn sets_spread_over_shards_and_move_with_no_write() {
    let w = World::new();
    let names: Vec<_> = numbered(0..12).split(' ').map(str::to_owned).collect();
    let sets: Vec<_> = names.iter().map(|name| w.control.apply(&manifest(&w, name, listing(name)))).collect();
    // With no Applications to place, a shard cannot get its share in those.
    w.argosy_settings(json!({"clusters": "claimed"}));
    w.fleet.start(2).unwrap();
    let shards = w.fleet.shards();
    until("every status is complete", || sets.iter().all(|set| w.control.live(set)["status"]["resourcesCount"] == 1));
    until("both shards have sets", || shards.iter().all(|shard| shard.total("argocd_appset_info") > 0.0));

    let versions = || {
        let objects = sets.iter().cloned().chain(names.iter().map(|name| application(name)));
        objects.map(|object| w.control.live(&object)["metadata"]["resourceVersion"].take()).collect::<Vec<_>>()
    };
    let before = versions();
    shards[0].terminate().unwrap();
    until("the other has them all", || shards[1].total("argocd_appset_owned_applications") == 12.0);
    assert_eq!(versions(), before);
}

#[test]
fn settings_decide_whether_and_where_sets_are_served() {
    let w = World::new();
    let team = w.namespace("team");
    let set = Set::apply(&w, listing("a"));
    let theirs = team.apply(&manifest(&w, "set", listing("b")));
    w.argosy_settings(json!({"applicationSets": false}));
    w.commit(files! {"web/a.yaml" => config_map("a", "")});
    w.start();
    w.app("web").until_sync("OutOfSync");
    assert!(w.requests(w.started).iter().all(|request| request.resource != "applicationsets"));

    w.argosy_settings(json!({}));
    set.until_condition("ResourcesUpToDate", "");
    assert!(team.live(&theirs)["status"].is_null());
    parameters(&w, json!({"applicationsetcontroller.namespaces": team.name}));
    until("it is told what is missing", || team.live(&theirs)["status"].to_string().contains("application.namespaces"));
    parameters(&w, json!({"applicationsetcontroller.namespaces": team.name, "application.namespaces": team.name}));
    until("its Application is beside it", || team.has(&application("b")));
}

#[test]
fn a_set_that_may_not_update_adopts_without_overwriting() {
    let w = World::new();
    w.control.apply(&application("a").with(json!({"spec": {"project": "default", "destination": {}}})));
    w.start();
    let set = Set::apply(&w, listing("a=1 b=1").with(json!({"syncPolicy": {"applicationsSync": "create-only"}})));
    set.until_condition("ResourcesUpToDate", "");
    assert_eq!(set.made(), "a b=1");
    let adopted = w.control.live(&application("a"));
    assert_eq!(adopted["metadata"]["ownerReferences"][0]["uid"], set.live()["metadata"]["uid"]);
}

#[test]
fn a_set_that_may_not_delete_lets_go_under_any_finalizer() {
    let w = World::new();
    w.start();
    Set::apply(&w, listing("a").with(json!({"syncPolicy": {"applicationsSync": "create-update"}}))).until_made("a");
    w.control.edit(&Set::reference(), json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    w.control.delete(&Set::reference());
    until("it is released", || {
        let app = w.control.live(&application("a"));
        app.is_object() && app["metadata"]["ownerReferences"].is_null()
    });
    w.control.edit(&Set::reference(), json!({"metadata": {"finalizers": null}}));
}
