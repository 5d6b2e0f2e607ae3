use argosy_kubernetes::{DeleteOptions, ErrorKind, FieldValidation, Propagation};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_objects_life() {
    let w = World::new();
    let (client, maps, here) = (connect(&w), config_maps(), Some(w.work.name.as_str()));
    let body = |value: &str| config_map("a", value).to_string();
    let stored = || w.work.live(&config_map("a", ""))["data"]["key"].clone();

    client.apply(&maps, here, "a", body("dry"), WRITE.dry_run(true)).await.unwrap();
    assert_eq!(client.get(&maps, here, "a").await, Ok(None));
    let created = parse(&client.create(&maps, here, body("created"), WRITE).await.unwrap());
    assert_eq!(client.create(&maps, here, body(""), WRITE).await.unwrap_err().kind(), ErrorKind::AlreadyExists);

    let conflict = client.apply(&maps, here, "a", body("applied"), WRITE).await.unwrap_err();
    assert_eq!((conflict.kind(), conflict.causes()[0].field.as_str()), (ErrorKind::Conflict, ".data.key"));
    let awkward = "a\u{7f}b\u{85}c\u{9f}d\u{2028} e\u{feff}\u{ffff}😀\\/\t";
    client.apply(&maps, here, "a", body(awkward), WRITE.forced()).await.unwrap();
    assert_eq!(stored(), awkward);

    let outdated = client.replace(&maps, here, "a", created.to_string(), WRITE).await;
    assert_eq!(outdated.unwrap_err().kind(), ErrorKind::Conflict);
    client.replace(&maps, here, "a", body("replaced"), WRITE).await.unwrap();
    assert_eq!(stored(), "replaced");
    client.merge_patch(&maps, here, "a", r#"{"data":{"key":"merged"}}"#, WRITE).await.unwrap();
    assert_eq!(stored(), "merged");
    client.json_patch(&maps, here, "a", r#"[{"op":"add","path":"/data/key","value":"patched"}]"#, WRITE).await.unwrap();

    let uid = created["metadata"]["uid"].as_str();
    let delete = |uid, dry_run| {
        let options = DeleteOptions { uid, dry_run, propagation: Some(Propagation::Background), ..<_>::default() };
        client.delete(&maps, here, "a", options)
    };
    assert_eq!(delete(Some("another"), false).await.unwrap_err().kind(), ErrorKind::Conflict);
    delete(uid, true).await.unwrap();
    assert_eq!(stored(), "patched");
    delete(uid, false).await.unwrap();
    assert!(delete(uid, false).await.unwrap_err().is_missing(&maps, "a"));
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_missing_object_is_none() {
    let w = World::new();
    let (client, here) = (connect(&w), Some(w.work.name.as_str()));
    assert_eq!(client.get(&config_maps(), Some("nowhere"), "a?b#c d").await, Ok(None));
    for group in ["", "apps", "unserved.example.com"] {
        let unserved = Resource::new(group, "v1", "Thing", "things", true);
        assert_eq!(client.get(&unserved, here, "a").await.unwrap_err().kind(), ErrorKind::NotFound, "{group}");
    }
    let forbidden = client.impersonating("nobody").get(&config_maps(), here, "a").await.unwrap_err();
    assert_eq!(forbidden.kind(), ErrorKind::Forbidden);

    let homeless =
        client.apply(&config_maps(), Some("a"), "a", config_map("a", "").to_string(), WRITE).await.unwrap_err();
    assert!(homeless.kind() == ErrorKind::NotFound && !homeless.is_missing(&config_maps(), "a"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_can_never_succeed_is_invalid() {
    let w = World::new();
    let (client, here) = (connect(&w), Some(w.work.name.as_str()));
    let group = format!("{}.example.com", w.id);
    w.cluster.apply(&crd(&group, "Thing")).unwrap();
    let thing = object(&format!("{group}/v1"), "Thing", "a");
    w.work.apply(&thing);

    let (maps, things) = (config_maps(), Resource::new(&group, "v1", "Thing", "things", true));
    let deployments = Resource::new("apps", "v1", "Deployment", "deployments", true);
    let twice = json!([{"name": "main", "image": "a", "env": [{"name": "A"}, {"name": "A"}]}]);
    for (resource, manifest, cause) in [
        (&deployments, deployment("a").with(json!({"spec": {"unknown": 1}})), "unknown"),
        (&deployments, deployment("a").with(json!({"spec": {"replicas": "2"}})), "replicas"),
        (&deployments, deployment("a").with(json!({"spec": {"replicas": -1}})), "replicas"),
        (
            &deployments,
            deployment("a").with(json!({"spec": {"template": {"spec": {"containers": twice}}}})),
            "duplicate",
        ),
        (&maps, config_map("a", &"x".repeat(1_100_000)), "Too long"),
        (&maps, config_map("a", &"x".repeat(8_000_000)), "too large"),
        (&things, thing.with(json!({"spec": "x".repeat(1_700_000)})), "too large"),
        (&things, thing.with(json!({"spec": "x".repeat(2_500_000)})), "larger than max"),
    ] {
        let error = soon(client.apply(resource, here, "a", manifest.to_string(), WRITE)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{cause}: {error:?}");
    }

    let unknown = config_map("a", "").with(json!({"unknown": 1})).to_string();
    let strict = client.create(&maps, here, unknown, WRITE.validation(FieldValidation::Strict)).await;
    assert_eq!(strict.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secrets_values_stay_out_of_errors() {
    let w = World::new();
    let (client, here) = (connect(&w), Some(w.work.name.as_str()));
    let secrets = Resource::new("", "v1", "Secret", "secrets", true);
    let stored = BASE64_STANDARD.encode("stored");
    w.work.apply(&secret("a", json!({"old": "stored"})));
    for change in [
        json!({"stringData": {"pin": 86753091}}),
        json!({"stringData": ["86753091"]}),
        json!({"stringData": "86753091"}),
        json!({"stringData": {"pin": {"inner": "86753091"}}}),
        json!({"data": {"pin": "86753091!"}}),
    ] {
        let body = object("v1", "Secret", "a").with(change).to_string();
        for outcome in [
            client.apply(&secrets, here, "a", body.clone(), WRITE).await,
            client.replace(&secrets, here, "a", body.clone(), WRITE).await,
            client.merge_patch(&secrets, here, "a", body.clone(), WRITE).await,
        ] {
            let error = outcome.unwrap_err();
            let text = format!("{error:?}");
            assert!(!text.contains("8675309") && !text.contains(&stored), "{text}");
            assert_eq!(error.kind(), ErrorKind::Invalid, "{text}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_is_invalid_and_a_webhook_that_is_down_is_internal() {
    let w = World::new();
    let (client, maps, closed) = (connect(&w), config_maps(), argosy_testbed::Port::reserve().unwrap());
    let (denied, broken) = (w.namespace("denied"), w.namespace("broken"));
    let only = |namespace: &Namespace| json!({"matchLabels": {"kubernetes.io/metadata.name": namespace.name}});
    let rules =
        json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]);
    let install =
        |kind, fields| w.cluster.apply(&object("admissionregistration.k8s.io/v1", kind, &w.id).with(fields)).unwrap();
    install(
        "ValidatingAdmissionPolicy",
        json!({"spec": {
            "matchConstraints": {"resourceRules": rules, "namespaceSelector": only(&denied)},
            "validations": [{"expression": "false", "reason": "Forbidden"}],
        }}),
    );
    install("ValidatingAdmissionPolicyBinding", json!({"spec": {"policyName": w.id, "validationActions": ["Deny"]}}));
    install(
        "ValidatingWebhookConfiguration",
        json!({"webhooks": [{
            "name": "down.example.com", "rules": rules, "namespaceSelector": only(&broken), "sideEffects": "None",
            "admissionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://{closed}")},
        }]}),
    );

    for (namespace, kind) in [(denied, ErrorKind::Invalid), (broken, ErrorKind::Internal)] {
        let create = async || {
            client.create(&maps, Some(&namespace.name), config_map("a", "").to_string(), WRITE.dry_run(true)).await
        };
        assert_eq!(eventually("admission takes effect", async || create().await.err()).kind(), kind);
    }
}
