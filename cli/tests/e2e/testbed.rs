//! The parts of the testbed that need an API server. The other tests are only as good as these.

use std::fs;

use argosy_testbed::{Client, Fault, Proxy, Request, Scratch, ready_status};

use crate::world::*;

#[test]
fn the_audit_log_tells_writes_from_dry_runs_and_users_apart() {
    let w = World::new();
    let [product, tenant] =
        [w.user, w.tenant()].map(|user| Client::connect(&w.cluster.kubeconfig(user).unwrap()).unwrap());
    let [early, late, refused] = ["early", "late", "refused"].map(|name| config_map(name, "a").inside(&w.work.name));
    product.apply(&early).unwrap();
    until("the write is logged", || w.requests(w.started).iter().any(Request::is_write));

    let mark = w.cluster.audit().mark();
    w.work.apply(&config_map("by-admin", "a"));
    let token = format!("--token={}", w.user.token());
    w.cluster.kubectl(&["create", "configmap", "dry", "--dry-run=server", "-n", &w.work.name, &token]).unwrap();
    product.apply(&late).unwrap();
    assert!(tenant.apply(&refused).is_err());

    until("exactly the two later writes are logged", || {
        let writes = w.requests(mark).into_iter().filter(Request::is_write);
        let mut writes: Vec<_> = writes.map(|write| (write.name, write.code)).collect();
        writes.sort();
        writes == [("late".into(), 201), ("refused".into(), 403)]
    });
}

#[test]
fn watches_are_open_until_their_link_is_cut() {
    let w = World::new();
    let registered = w.register("far", &w.cluster);
    let client = Client::connect(&w.cluster.kubeconfig_through(registered.link.port(), w.user).unwrap()).unwrap();
    let _watcher = argosy_testbed::Simulator::start(&client, Some(&w.work.name)).unwrap();
    let watched = || w.requests(w.started).into_iter().filter(Request::is_open_watch).map(|watch| watch.resource);
    until("Jobs are watched", || watched().any(|resource| resource == "jobs"));
    registered.link.cut();
    until("no watch is open", || watched().count() == 0);
}

#[test]
fn a_client_certificate_logs_in_to_a_second_cluster_with_its_own_flags() {
    let w = World::new();
    let far = w.second_cluster(&["--runtime-config=batch/v1=false"]);
    let tls = far.cluster.certificate_config(w.user).unwrap()["tlsClientConfig"].take();
    let user = json!({"client-certificate-data": tls["certData"], "client-key-data": tls["keyData"]});
    let kubeconfig = json!({
        "current-context": "far",
        "contexts": [{"name": "far", "context": {"cluster": "far", "user": "far"}}],
        "clusters": [{"name": "far", "cluster": {"server": far.cluster.url(), "certificate-authority-data": tls["caData"]}}],
        "users": [{"name": "far", "user": user}],
    });
    let scratch = Scratch::new().unwrap();
    let file = scratch.path().join("kubeconfig");
    fs::write(&file, kubeconfig.to_string()).unwrap();

    Client::connect(&file).unwrap().apply(&config_map("a", "far").inside(&far.name)).unwrap();
    assert!(far.has(&config_map("a", "")) && !w.work.has(&config_map("a", "")));
    until("the write is logged", || w.requests_to(&far.cluster, <_>::default()).iter().any(Request::is_write));
    assert!(!far.cluster.kubectl(&["api-versions"]).unwrap().contains("batch/v1"));
}

#[test]
fn the_simulator_reports_statuses_that_the_server_accepts() {
    let w = World::new();
    let image = "example.invalid/app:1";
    let spec = |api_version, kind, spec| object(api_version, kind, "a").with(json!({"spec": spec}));
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let scaler =
        json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}});
    let ingress = json!({"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}});
    let addressed = json!({"loadBalancer": {"ingress": [{}]}});
    let cases = [
        (deployment("a"), json!({"availableReplicas": 1, "observedGeneration": 1})),
        (workload("StatefulSet", "a", image), json!({"readyReplicas": 1})),
        (workload("DaemonSet", "a", image), json!({"numberAvailable": 1})),
        (workload("ReplicaSet", "a", image), json!({"availableReplicas": 1})),
        (job("a"), json!({"succeeded": 1})),
        (spec("v1", "Pod", pod_spec(image)), json!({"phase": "Running"})),
        (spec("v1", "PersistentVolumeClaim", claim), json!({"phase": "Bound"})),
        (spec("autoscaling/v2", "HorizontalPodAutoscaler", scaler), json!({"conditions": [{"type": "AbleToScale"}]})),
        (spec("networking.k8s.io/v1", "Ingress", ingress), addressed.clone()),
        (service("a").with(json!({"spec": {"type": "LoadBalancer"}})), addressed),
    ];
    cases.iter().for_each(|(manifest, _)| drop(w.work.apply(manifest)));
    let _simulator = w.work.simulate();
    for (manifest, status) in cases {
        w.work.until_matches(&manifest.with(json!({"status": status})));
    }

    w.work.edit(&deployment("a"), json!({"spec": {"replicas": 3}}));
    w.work.until_matches(
        &deployment("a").with(json!({"spec": null, "status": {"readyReplicas": 3, "observedGeneration": 2}})),
    );
}

#[test]
fn jobs_can_be_ended_one_at_a_time() {
    let w = World::new();
    let [good, bad, waiting] = ["good", "bad", "waiting"].map(|name| w.work.apply(&job(name)));
    w.work.make_ready(&good);
    w.work.fail_job(&bad);
    let outcome = |job| w.work.live(job)["status"]["conditions"][1]["type"].clone();
    assert_eq!([&good, &bad, &waiting].map(outcome), [json!("Complete"), json!("Failed"), Value::Null]);
    assert_eq!(ready_status(&w.work.live(&bad)), None);
}

#[test]
fn dependents_and_namespaces_are_collected() {
    let w = World::new();
    let owner = w.work.apply(&config_map("owner", "a"));
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
    let dependent =
        w.work.apply(&config_map("dependent", "a").with(json!({"metadata": {"ownerReferences": [reference]}})));
    let doomed = object("v1", "Namespace", &w.namespace("doomed").name);
    w.work.delete(&owner);
    w.work.delete(&doomed);
    w.work.until_gone(&dependent);
    w.work.until_gone(&doomed);
}

#[test]
fn a_new_kind_is_absent_until_its_definition_is_applied() {
    let w = World::new();
    let group = format!("{}.example.com", w.id);
    let widget = object(&format!("{group}/v1"), "Widget", "a");
    assert!(!w.work.has(&widget));
    w.work.apply(&crd(&group, "Widget"));
    w.work.apply(&widget);
    assert!(w.work.has(&widget));
}

#[test]
fn a_proxied_cluster_shows_one_namespace_counts_and_fails_on_demand() {
    let (w, scratch) = (World::new(), Scratch::new().unwrap());
    let endpoint = Proxy::new(&w.cluster).unwrap().endpoint(Some(&w.work.name)).unwrap();
    let kubeconfig = scratch.path().join("kubeconfig");
    endpoint.write_kubeconfig(&kubeconfig, "default").unwrap();
    let client = Client::connect(&kubeconfig).unwrap();
    let theirs = w.control.apply(&config_map("theirs", "a"));
    let ours = config_map("ours", "a").inside(&w.work.name);
    client.dry_run(&ours).unwrap();
    client.apply(&ours).unwrap();
    assert_eq!(endpoint.traffic().writes, 1);

    let names = |kind| -> Vec<_> {
        client.list("v1", kind, None).unwrap().iter().map(|object| object["metadata"]["name"].clone()).collect()
    };
    assert_eq!(names("ConfigMap"), ["ours"]);
    assert_eq!(names("Namespace"), [w.work.name.as_str()]);
    assert_eq!(client.get(&theirs).unwrap(), None);

    let _follower = client.follow("v1", "ConfigMap", ("any", "label"), |_| {}).unwrap();
    until("the watch is open", || endpoint.traffic().open_watches == 1);
    endpoint.set_fault(Some(Fault::Throttle));
    assert!(client.get(&ours).unwrap_err().to_string().contains("429"));
    endpoint.set_fault(Some(Fault::Reset));
    until("the watch is closed", || endpoint.traffic().open_watches == 0);
    assert!(client.get(&ours).is_err());
    endpoint.set_fault(None);
    until("the watch is back", || endpoint.traffic().open_watches == 1);
}
