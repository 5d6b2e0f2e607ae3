//! Beside Argo CD's controller, and with its options.

use crate::world::*;

#[test]
fn an_application_pauses_while_argo_cd_writes_to_it() {
    let w = World::new();
    let version =
        |text| w.commit(files! {"shared/a.yaml" => config_map("a", text), "ours/b.yaml" => config_map("b", text)});
    let first = version("one");
    let (shared, ours) = (w.auto_app("shared"), w.auto_app("ours"));
    let write_as_argo_cd = |app: &App| {
        let change = json!({"status": {"reconciledAt": jiff::Timestamp::now().to_string()}});
        w.cluster.as_manager("argocd-application-controller").patch(&app.live(), &change).unwrap();
    };
    write_as_argo_cd(&ours);
    w.start();
    shared.until_clean_at(&first);
    ours.until_clean_at(&first);

    write_as_argo_cd(&shared);
    assert!(shared.until_condition("CompetingControllerWarning").contains("skip-reconcile"));
    let second = version("two");
    until("the other application has moved on", || {
        write_as_argo_cd(&shared);
        ours.status()["sync"]["revision"] == second && ours.status()["sync"]["status"] == "Synced"
    });
    assert_eq!(w.work.live(&config_map("a", ""))["data"]["key"], "one");
    write_as_argo_cd(&shared);
    let diff = w.ask("diff", &[&shared.name]);
    assert!(diff.code == 2 && diff.stderr.contains("paused"), "{diff:?}");
    until("an Event tells", || w.events(&shared.name).iter().any(|event| event["type"] == "Warning"));

    shared.until_clean_at(&second);
    w.assert_settled();
}

#[test]
fn chosen_labels_and_conditions_are_exported_and_kept_current() {
    let w = World::new();
    w.commit(files! {"web/a.yaml" => config_map("a", "one")});
    let app = w.app_with("web", json!({"metadata": {"labels": {"example.com/team": "red", "other": "x"}}}));
    w.fleet.add_repo_server(&[]).unwrap();
    w.fleet.add_coordinator(&[]).unwrap();
    let flags =
        ["--metrics-application-labels=example.com/team,tier", "--metrics-application-conditions=InvalidSpecError"];
    let shard = w.fleet.add_shard(&flags).unwrap();
    let until_shown = |metric, expected: &[Value]| {
        let identity = json!({"namespace": w.control.name, "name": app.name, "project": app.live()["spec"]["project"]});
        let expected: Vec<_> = expected.iter().map(|labels| identity.with(labels.clone())).collect();
        until(&format!("{metric} is {expected:?}"), || {
            shard.samples(metric).is_ok_and(|all| all.iter().map(|each| json!(each.labels)).eq(expected.clone()))
        });
    };
    app.until_sync("OutOfSync");
    until_shown("argocd_app_labels", &[json!({"label_example_com_team": "red", "label_tier": ""})]);
    app.edit(json!({"metadata": {"labels": {"example.com/team": "blue"}}}));
    until_shown("argocd_app_labels", &[json!({"label_example_com_team": "blue", "label_tier": ""})]);

    app.edit(json!({"spec": {"project": "absent"}}));
    until_shown("argocd_app_condition", &[json!({"condition": "InvalidSpecError"})]);
    app.edit(json!({"spec": {"project": "default"}}));
    until_shown("argocd_app_condition", &[]);
    app.delete();
    until("the series are gone", || shard.total("argocd_app_labels") == 0.0);
}
