//! What is and is not a difference, with a real API server as the judge.

use crate::world::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// With a closed schema, and no status subresource.
fn strict_crd(group: &str) -> Value {
    let (text, open) =
        (json!({"type": "string"}), json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let spec = json!({"type": "object", "properties": {"colour": text, "pod": open}});
    let mut definition = crd(group, "Gadget");
    let schema = json!({"type": "object", "properties": {"spec": spec, "status": open}});
    definition["spec"]["versions"][0] =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    definition
}

#[test]
fn manifests_that_a_plain_server_side_apply_trips_over_settle_even_across_a_restart() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    w.work.apply(&strict_crd(&group));
    let gadget = json!({
        "apiVersion": format!("{group}/v1"),
        "kind": "Gadget",
        "metadata": {"name": "a", "annotations": {}, "finalizers": [], "labels": null},
        "spec": {"colour": null, "pod": {"kept": null}},
        "status": {"state": "from git"},
    });
    let stale = json!({"resourceVersion": "1", "uid": "6f0b7c52-0000-4000-8000-000000000000", "managedFields": [{"manager": "x"}]});
    let exported = service("exported").with(json!({"metadata": stale, "status": {"loadBalancer": {}}}));
    let aliases = json!([{"ip": "192.0.2.1", "hostnames": ["a"]}, {"ip": "192.0.2.1", "hostnames": ["b"]}]);
    let mut web = deployment_with(
        "web",
        json!({
            "env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}, {"name": "EMPTY", "value": ""}],
            "ports": [{"containerPort": 80}, {"containerPort": 80}],
            "resources": {"limits": {"cpu": "1000m"}},
            "args": [],
            "stdin": false,
        }),
    );
    web["spec"]["template"]["spec"]["hostAliases"] = aliases;
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    w.work.apply(
        &object(RBAC, "ClusterRole", &format!("{}-part", w.id))
            .with(json!({"metadata": {"labels": {"into": w.id}}, "rules": rules})),
    );
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"into": w.id}}]});
    let role = object(RBAC, "ClusterRole", &w.id).with(json!({"rules": [], "aggregationRule": selectors}));
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "all").with(json!({"spec": {"podSelector": {}}}));
    let commit = w.commit(files! {"web/a.json" => &gadget, "web/b.yaml" => [&exported, &web, &role, &policy]});
    w.start();
    let app = w.auto_app("web");
    app.until_clean_at(&commit);
    w.work.until_matches(&role.with(json!({"rules": rules})));
    let pod = json!({"hostAliases": [{"hostnames": ["a", "b"]}], "containers": [{"env": [{"value": "2"}, {}], "ports": [{}]}]});
    assert_covers(&w.work.live(&web)["spec"]["template"]["spec"], pod);
    let stored = w.work.live(&gadget);
    assert_eq!((&stored["spec"], &stored["status"]), (&json!({"pod": {"kept": null}}), &Value::Null));

    let all = [&gadget, &exported, &web, &role, &policy];
    let before = all.map(|manifest| w.work.live(manifest));
    let shard = &w.fleet.shards()[0];
    shard.terminate().unwrap();
    shard.restart().unwrap();
    assert_eq!(app.refresh()["operationState"]["operation"]["sync"]["autoHealAttemptsCount"], Value::Null);
    app.sync();
    w.assert_settled();
    assert_eq!(all.map(|manifest| w.work.live(manifest)), before);
}

#[test]
fn a_reverted_edit_is_no_difference_but_one_at_another_version_or_a_pending_deletion_is() {
    let w = World::new();
    let target =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3});
    let scaler = |version| object(version, "HorizontalPodAutoscaler", "web").with(json!({"spec": target}));
    let old_scaler = scaler("autoscaling/v1").with(json!({"spec": {"targetCPUUtilizationPercentage": 50}}));
    let held = config_map("held", "one").with(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let first = w.commit(files! {"web/a.yaml" => &old_scaler, "web/b.yaml" => &held});
    w.start();
    let app = w.app("web");
    app.sync();
    app.until_clean_at(&first);

    w.work.edit(&held, json!({"data": {"key": "edited"}}));
    app.until_sync("OutOfSync");
    w.work.edit(&held, json!({"data": {"key": "one"}}));
    app.until_sync("Synced");

    // At v2 the field that was applied is one part of a list.
    let utilization = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}});
    let metrics = json!({"spec": {"metrics": [{"type": "Resource", "resource": utilization}]}});
    w.work.edit(&scaler("autoscaling/v2"), metrics.clone());
    app.until_sync("OutOfSync");
    app.sync();
    w.work.until_matches(&old_scaler);
    let second = w.commit(files! {"web/a.yaml" => scaler("autoscaling/v2").with(metrics)});
    app.until_status(json!({"sync": {"status": "OutOfSync", "revision": second}}));
    app.sync();
    app.until_clean_at(&second);
    assert_eq!(w.work.live(&old_scaler)["spec"]["targetCPUUtilizationPercentage"], 60);

    w.work.delete(&held);
    app.until_sync("OutOfSync");
    w.assert_settled();
}

#[test]
fn ignored_and_respelt_fields_are_no_drift_and_survive_a_sync_that_respects_them() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    w.work.apply(&strict_crd(&group));
    w.settings(json!({
        "resource.customizations.ignoreDifferences.ConfigMap": {"jsonPointers": ["/data/key"]},
        format!("resource.customizations.knownTypeFields.{group}_Gadget"): [{"field": "spec.pod", "type": "core/v1/PodSpec"}],
        "resource.exclusions": [{"apiGroups": [""], "kinds": ["Service"]}],
    }));
    let cpu = |cpu| json!({"spec": {"pod": {"containers": [{"resources": {"limits": {"cpu": cpu}}}]}}});
    let gadget = object(&format!("{group}/v1"), "Gadget", "a").with(cpu("1000m"));
    let web = |mode| deployment_with("web", json!({"env": [{"name": "MODE", "value": mode}]}));
    let a = config_map("a", "one");
    let first = w.commit(files! {"web/a.yaml" => web("one"), "web/b.yaml" => [&a, &gadget, &service("excluded")]});
    w.start();
    let rule = json!({
        "group": "apps", "kind": "Deployment",
        "jqPathExpressions": [".spec.template.spec.containers[].image"], "managedFieldsManagers": ["autoscaler"],
    });
    let spec = json!({"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    let app = w.auto_app_with("web", spec);
    app.until_synced_to(&first);
    assert!(app.until_condition("ExcludedResourceWarning").contains("excluded"));

    let mark = w.cluster.audit().mark();
    w.cluster.as_manager("autoscaler").patch(&w.work.live(&web("")), &json!({"spec": {"replicas": 6}})).unwrap();
    w.work.edit(
        &web(""),
        json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "hotfix"}]),
    );
    w.work.edit(&a, json!({"data": {"key": "edited"}}));
    w.work.edit(&gadget, cpu("1"));
    app.refresh();
    app.until_synced_to(&w.commit(files! {"web/a.yaml" => web("two")}));
    let pod = json!({"spec": {"containers": [{"image": "hotfix", "env": [{"value": "two"}]}]}});
    assert_covers(&w.work.live(&web("")), json!({"spec": {"replicas": 6, "template": pod}}));
    w.assert_settled();
    assert_eq!([w.writes(mark, "configmaps"), w.writes(mark, "gadgets"), w.created("services")].concat(), [""; 0]);
}

#[test]
fn each_tracking_method_prunes_only_what_it_has_marked() {
    let w = World::new();
    let (label, id) = ("example.com/app", "argocd.argoproj.io/tracking-id");
    let track = |method, installation| {
        w.settings(json!({
            "application.resourceTrackingMethod": method, "application.instanceLabelKey": label, "installationID": installation,
        }));
    };
    track("label", "");
    let [a, b, c] = ["a", "b", "c"].map(|name| config_map(name, ""));
    let first = w.commit(files! {"web/a.yaml" => &a, "web/b.yaml" => &b, "web/c.yaml" => &c});
    w.start();
    let app = w.auto_app("web");
    app.until_clean_at(&first);
    let labelled = json!({"metadata": {"labels": {label: app.name}}});
    assert_covers(&w.work.live(&a), labelled.clone());
    assert!(w.work.live(&a)["metadata"]["annotations"][id].is_null());
    let copy = w.work.apply(&config_map("copy", "").with(labelled.clone()));
    app.until_clean_at(&w.commit(files! {"web/b.yaml" => Content::Deleted}));

    track("annotation+label", "blue");
    until("a sync adds the annotations", || {
        app.sync();
        w.work.live(&c)["metadata"]["annotations"]["argocd.argoproj.io/installation-id"] == "blue"
    });
    let others =
        config_map("others", "").argo("tracking-id", &format!("{}:/ConfigMap:{}/others", app.name, w.work.name));
    w.work.apply(&others.argo("installation-id", "green"));
    app.until_clean_at(&w.commit(files! {"web/c.yaml" => Content::Deleted}));
    w.assert_settled();
    assert_covers(&w.work.live(&a), labelled);
    assert_eq!([&b, &c, &copy, &others].map(|manifest| w.work.has(manifest)), [false, false, true, true]);
}

#[test]
fn an_ignored_field_that_git_drops_keeps_its_value() {
    let w = World::new();
    let web = |image, replicas: Option<u8>| {
        workload("Deployment", "web", image).with(json!({"spec": {"replicas": replicas}}))
    };
    let first = w.commit(files! {"web/a.yaml" => web("app:1", Some(5))});
    w.start();
    let rule = json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]});
    let spec = json!({"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}});
    let app = w.auto_app_with("web", spec);
    app.until_clean_at(&first);
    app.until_clean_at(&w.commit(files! {"web/a.yaml" => web("app:2", None)}));
    assert_covers(&w.work.live(&web("", None)), web("app:2", Some(5)));
    w.assert_settled();
}
