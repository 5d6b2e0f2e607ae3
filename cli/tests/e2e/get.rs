//! `argosy get`. No service runs: the statuses are written by the tests.

use argosy_testbed::Link;

use crate::world::*;

/// The lines that it prints, with single spaces between the columns.
#[track_caller]
fn get(w: &World, arguments: &[&str]) -> Vec<String> {
    let printed = w.argosy("get", arguments);
    assert_eq!(printed.code, 0, "{printed:?}");
    printed.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn get_json(w: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&get(w, &[arguments, &["-o", "json"]].concat()).concat()).unwrap()
}

#[track_caller]
fn assert_error(w: &World, arguments: &[&str], cause: &str) {
    let printed = w.argosy("get", arguments);
    assert!(printed.code == 2 && printed.stdout.is_empty() && printed.stderr.contains(cause), "{printed:?}");
}

#[test]
fn tables_show_all_applications_or_one_with_its_causes() {
    let w = World::new();
    let health = json!({"status": "Degraded", "message": "too slow"});
    let status = json!({
        "sync": {"status": "OutOfSync", "revision": "0123456789".repeat(4)},
        "health": {"status": "Degraded"},
        "resources": [{"kind": "Deployment", "namespace": "n", "name": "d", "status": "Synced", "health": health}],
        "conditions": [{"type": "SyncError", "message": "it was\nrefused"}],
    });
    let by_name = json!({"destination": {"server": null, "name": "far", "namespace": "n"}});
    let old = w.app_with("a", json!({"spec": by_name, "status": status}));
    let new = w.app_with("b", json!({"operation": {"sync": {}}}));

    let header = "NAME CLUSTER NAMESPACE SYNC HEALTH REVISION OPERATION CONDITIONS";
    let old_row = format!("{} far n OutOfSync Degraded 0123456 - SyncError", old.name);
    let new_row = format!("{} {IN_CLUSTER} {} Unknown Unknown - Requested -", new.name, w.work.name);
    assert_eq!(get(&w, &[]), [header, &old_row, &new_row]);
    let resources = ["", "KIND NAMESPACE NAME SYNC HEALTH MESSAGE", "Deployment n d Synced Degraded too slow"];
    let causes = ["", "FROM MESSAGE", "SyncError it was refused"];
    assert_eq!(get(&w, &[&old.name]), [&[header, &old_row][..], &resources, &causes].concat());
}

#[test]
fn json_is_an_array_for_a_list_and_an_object_for_one() {
    let w = World::new();
    assert_eq!(get_json(&w, &[]), json!([]));
    let app = w.app("web");
    let stored = app.live().with(json!({"metadata": {"managedFields": null}}));
    assert_eq!(get_json(&w, &[]), json!([stored]));
    assert_eq!(get_json(&w, &[&app.name]), stored);
}

#[test]
fn other_namespaces_are_listed_only_where_they_are_enabled() {
    let w = World::new();
    let [team, stranger] = ["team", "stranger"].map(|suffix| w.namespace(suffix).name);
    let [_, teams, _] = [&w.control.name, &team, &stranger].map(|name| w.app_with("web", json!({}).inside(name)));
    let names =
        |arguments: &[&str]| get(&w, arguments)[1..].iter().map(|row| row.split(' ').next().unwrap().into()).collect();
    let (qualified, pattern) = (format!("{team}/{}", teams.name), format!("--application-namespaces={}-te*", w.id));
    let [plain, enabled, named]: [Vec<String>; 3] = [names(&[]), names(&[&pattern]), names(&[&qualified])];
    assert_eq!(plain, [teams.name.as_str()]);
    assert_eq!(enabled, [teams.name.as_str(), &qualified]);
    assert_eq!(named, [qualified]);

    let parameters = json!({"data": {"application.namespaces": team}});
    w.control.apply(&object("v1", "ConfigMap", "argocd-cmd-params-cm").with(parameters));
    assert_eq!(names(&[]), enabled);
}

#[test]
fn a_malformed_application_hides_no_other() {
    let w = World::new();
    let bad = w.app_with("bad", json!({"spec": {"project": 7}}));
    w.app("good");
    assert_eq!(get(&w, &[]).len(), 3);
    assert!(get(&w, &[&bad.name]).last().unwrap().contains("spec.project"));
}

#[test]
fn errors_name_their_cause_and_exit_with_2() {
    let mut w = World::new();
    assert_error(&w, &["absent"], r#"no Application "absent""#);

    w.fleet.kubeconfig = w.cluster.kubeconfig(w.tenant()).unwrap();
    assert_error(&w, &[], "forbidden");

    let link = Link::to(w.cluster.port()).unwrap();
    link.cut();
    w.fleet.kubeconfig = w.cluster.kubeconfig_through(link.port(), w.user).unwrap();
    assert_error(&w, &[], &format!("cannot read from https://127.0.0.1:{}", link.port()));

    w.fleet.kubeconfig = w.second_cluster(&[]).cluster.kubeconfig(w.user).unwrap();
    assert_error(&w, &[], "argosy crds");
    assert_error(&w, &["absent"], "argosy crds");
}
