use std::collections::BTreeMap;

use argosy_model::resource::{GroupKind, split_api_version};
use argosy_model::settings::Settings;
use serde_json::{Value, json};

use super::*;
use crate::changes::{Changes, Outlook, Portrait, Subject};
use crate::comparison::compare;
use crate::desired::LAST_APPLIED;
use crate::fields::text;
use crate::live::Lens;
use crate::sandbox::objects::{Build, changed, claim, map, object};
use crate::sandbox::{Sandbox, header};

/// In the namespace `work`, with its name as its UID.
fn node(object: Value) -> Node {
    let defaults = json!({"metadata": {"namespace": "work", "uid": object["metadata"]["name"]}});
    let object = defaults.with(object);
    let (group, version) = split_api_version(text(&object["apiVersion"]));
    let kind = GroupKind::new(group, text(&object["kind"]));
    Node::of(&Lens::new(&Settings::default()), &kind, version, &header(&object), &object)
}

fn child(api_version: &str, kind: &str, name: &str, parent: &Value) -> Value {
    let own = &parent["metadata"]["name"];
    let owner = json!({"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": own, "uid": own});
    object(api_version, kind, name).with(json!({"metadata": {"ownerReferences": [owner]}}))
}

#[test]
fn a_family_has_owned_and_implied_children_and_no_strangers() {
    let (web, service) = (object("apps/v1", "Deployment", "web"), object("v1", "Service", "front"));
    let set = object("apps/v1", "StatefulSet", "db")
        .with(json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}}));
    let replicas = child("apps/v1", "ReplicaSet", "web-1", &web);
    let mut of_a_namesake = child("apps/v1", "ReplicaSet", "old", &web);
    of_a_namesake["metadata"]["ownerReferences"][0]["uid"] = "other".into();
    let forbidden = child("apps/v1", "ReplicaSet", "forbidden", &web);
    let others = [
        child("v1", "Pod", "web-1-a", &replicas),
        child("v1", "Pod", "abroad", &replicas).with(json!({"metadata": {"namespace": "other"}})),
        child("v1", "Pod", "below-forbidden", &forbidden),
        child("apps/v1", "Deployment", "web", &replicas),
        object("v1", "Endpoints", "front"),
        claim("data-db-0"),
        claim("data-db-copy"),
        replicas,
        of_a_namesake,
        forbidden,
    ];
    let (roots, others) = ([web, service, set].map(node), others.map(node));
    let family = Pool::new(&others).family(roots.iter().collect(), |key| key.name != "forbidden", &[]);
    let describe = |node: &Node| {
        let parents: Vec<_> = node.parent_refs.iter().map(|parent| parent.uid.as_str()).collect();
        format!("{}<{}", node.reference.name, parents.concat())
    };
    let found: Vec<_> = family.iter().map(describe).collect();
    assert_eq!(found, ["front<front", "data-db-0<db", "web-1-a<web-1", "front<", "web<web-1", "web-1<web", "db<"]);
}

#[test]
fn a_pod_says_what_kubectl_would() {
    let running = json!({"name": "main", "ready": true, "state": {"running": {}}});
    let waiting = |reason| json!([{"name": "main", "state": {"waiting": {"reason": reason}}}]);
    let ended = |state| json!({"name": "main", "state": {"terminated": state}});
    for (status, expected) in [
        (json!({"phase": "Running", "containerStatuses": [running]}), "Running"),
        (json!({"phase": "Running", "containerStatuses": waiting("CrashLoopBackOff")}), "CrashLoopBackOff"),
        (json!({"containerStatuses": [ended(json!({"reason": "Completed"})), running]}), "Running"),
        (json!({"containerStatuses": [ended(json!({"exitCode": 3}))]}), "ExitCode:3"),
        (json!({"initContainerStatuses": waiting("PodInitializing"), "containerStatuses": waiting("x")}), "Init:0/1"),
        (json!({"initContainerStatuses": [ended(json!({"exitCode": 137, "signal": 9}))]}), "Init:Signal:9"),
        (json!({"phase": "Failed", "reason": "Evicted"}), "Evicted"),
        (json!({"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]}), "SchedulingGated"),
    ] {
        let spec = json!({"initContainers": [{"name": "init"}], "containers": [{"name": "main"}]});
        let pod = node(object("v1", "Pod", "a").with(json!({"spec": spec, "status": status})));
        assert_eq!(json!(pod)["info"][0], json!({"name": "Status Reason", "value": expected}));
    }
}

#[test]
fn a_host_tells_the_applications_requests_from_its_neighbours() {
    let needs = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
    let sidecar = needs("100m").with(json!({"restartPolicy": "Always"}));
    let spec = json!({"nodeName": "m", "initContainers": [sidecar, needs("1")], "containers": [needs("200m")]});
    let pod = |name: &str| object("v1", "Pod", name).with(json!({"metadata": {"uid": name}, "spec": spec}));
    let labels = json!({"zone": "a", "private": "b"});
    let mut host = Host::of(&json!({"metadata": {"labels": labels}, "status": {"capacity": {"cpu": "4"}}}));
    let ended = pod("ended").with(json!({"status": {"phase": "Succeeded"}}));
    [pod("ours"), pod("a"), pod("b"), ended].iter().for_each(|pod| host.add(pod));
    let cpu = json!({"resourceName": "cpu", "capacity": 4000, "requestedByApp": 1100, "requestedByNeighbors": 2200});
    assert_eq!(
        hosts(&[node(pod("ours"))], &BTreeMap::from([("m".to_owned(), host)]), &["zone".to_owned()]),
        [json!({"name": "m", "systemInfo": null, "resourcesInfo": [cpu], "labels": {"zone": "a"}})]
    );
}

#[test]
fn traffic_is_traced_from_the_edge_to_the_pods() {
    let service = |namespace, name| json!({"kind": "Service", "namespace": namespace, "name": name});
    let gateway = json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "namespace": "work", "name": "edge"});
    let balanced = json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}});
    for (api_version, kind, fields, expected) in [
        (
            "v1",
            "Service",
            json!({"spec": {"type": "LoadBalancer", "selector": {"a": "b"}}, "status": balanced}),
            json!({"targetLabels": {"a": "b"}, "ingress": [{"ip": "10.0.0.1"}]}),
        ),
        (
            "networking.k8s.io/v1",
            "Ingress",
            json!({"spec": {"rules": [{"host": "shop", "http": {"paths": [{"backend": {"service": {"name": "a"}}}]}}]}}),
            json!({"targetRefs": [service("work", "a")], "externalURLs": ["http://shop"]}),
        ),
        (
            "networking.istio.io/v1",
            "VirtualService",
            json!({"spec": {"http": [{"route": [{"destination": {"host": "a.other.svc"}}]}]}}),
            json!({"targetRefs": [service("other", "a")]}),
        ),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            json!({"spec": {"parentRefs": [{"name": "edge"}], "rules": [{"backendRefs": [{"name": "a"}]}]}}),
            json!({"targetRefs": [service("work", "a"), gateway]}),
        ),
        (
            "gateway.networking.k8s.io/v1",
            "Gateway",
            json!({"spec": {"listeners": [{"protocol": "HTTPS", "port": 8443}]},
                "status": {"addresses": [{"type": "Hostname", "value": "edge"}]}}),
            json!({"ingress": [{"hostname": "edge"}], "externalURLs": ["https://edge:8443"]}),
        ),
        ("v1", "ConfigMap", json!({}), Value::Null),
    ] {
        assert_eq!(json!(node(object(api_version, kind, "x").with(fields)))["networkingInfo"], expected, "{kind}");
    }
}

/// Of the sandbox's first object, with a server that refuses dry-runs in these words.
fn portrait(sandbox: &Sandbox, refusal: &str) -> (Subject, Portrait) {
    let observation = sandbox.observe(&sandbox.desired());
    let status = compare(&sandbox.app, &observation).resources.remove(0);
    let subject = Subject { object: observation.objects[&status.key()].clone(), status };
    let live = sandbox.objects.get(&subject.status.key()).cloned();
    let portrait = subject.portray(live, Some(Err(refusal.to_owned())), &["token".to_owned()]).unwrap();
    (subject, portrait)
}

#[test]
fn a_portrait_agrees_with_the_status() {
    let ignoring = json!({"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/key"]}]});
    for (sandbox, outlook, differs) in [
        (Sandbox::after([map("a")], [map("a")]), Outlook::Equal, false),
        (Sandbox::after([map("a")], [changed("a")]).with_spec(ignoring), Outlook::Equal, false),
        (Sandbox::after([map("a")], [changed("a")]), Outlook::Change, true),
        (Sandbox::after([], [map("a")]), Outlook::Create, true),
        (Sandbox::after([map("a")], []), Outlook::Prune, true),
        (Sandbox::after([], [map("forbidden")]), Outlook::Uncompared, false),
    ] {
        let (_, portrait) = portrait(&sandbox, "no");
        let changes = Changes::between(portrait.before.as_ref(), portrait.after.as_ref());
        assert_eq!((portrait.outlook, !changes.is_empty()), (outlook, differs));
    }
}

#[test]
fn no_state_of_a_secret_has_its_values() {
    let secret = |value: &str| {
        let metadata = json!({"annotations": {"token": value}});
        object("v1", "Secret", "s").with(json!({"metadata": metadata, "stringData": {"password": value}}))
    };
    let mut sandbox = Sandbox::after([secret("hunter2")], [secret("hunter3")]);
    sandbox.edit("s", json!({"metadata": {"annotations": {LAST_APPLIED: secret("hunter2").to_string()}}}));
    let (subject, portrait) = portrait(&sandbox, "hunter3 is no better than hunter2");
    assert!(portrait.note.ends_with("(withheld) is no better than (withheld)") && portrait.before != portrait.after);
    let entry = managed_resource(&subject, portrait).to_string();
    assert!(entry.contains("password") && !entry.contains("hunter") && !entry.contains("aHVudGVy"), "{entry}");
}

#[test]
fn a_field_that_left_git_is_shown_to_argo_cds_own_comparison() {
    let earlier = map("a").with(json!({"data": {"dropped": "1"}}));
    let mut sandbox = Sandbox::after([earlier.clone()], [map("a")]);
    let annotations = json!({LAST_APPLIED: earlier.to_string()});
    sandbox.edit("a", json!({"metadata": {"annotations": annotations}, "data": {"foreign": "1"}}));
    let (subject, portrait) = portrait(&sandbox, "no");
    assert_eq!(portrait.after.as_ref().unwrap()["data"], json!({"key": "1", "foreign": "1"}));

    let parse = |json: &Value| serde_json::from_str::<Value>(text(json)).unwrap();
    let live = parse(&managed_resource(&subject, portrait)["normalizedLiveState"]);
    assert_eq!(parse(&live["metadata"]["annotations"][LAST_APPLIED])["data"], json!({"key": "1", "dropped": "1"}));
}

#[test]
fn what_is_not_compared_is_no_difference_to_argo_cds_own_comparison() {
    let git = map("a").with(json!({"data": {"pointed": "1", "managed": "1"}}));
    let rule = json!({"kind": "ConfigMap", "jsonPointers": ["/data/pointed"], "managedFieldsManagers": ["other"]});
    let mut sandbox = Sandbox::after([git.clone()], [git]).with_spec(json!({"ignoreDifferences": [rule]}));
    let owner = json!({"manager": "other", "operation": "Update", "fieldsV1": {"f:data": {"f:managed": {}}}});
    sandbox.edit("a", json!({"metadata": {"managedFields": [owner]}, "data": {"pointed": "2", "managed": "2"}}));
    let (subject, portrait) = portrait(&sandbox, "no");
    assert_eq!(portrait.before.as_ref().unwrap()["data"], json!({"key": "1"}));

    let entry = managed_resource(&subject, portrait);
    let live: Value = serde_json::from_str(text(&entry["normalizedLiveState"])).unwrap();
    assert_eq!(live["data"], json!({"key": "1", "managed": "1"}));
    assert_eq!(entry["normalizedLiveState"], entry["predictedLiveState"]);
}
