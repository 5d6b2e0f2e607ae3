//! Admission rules that refuse, quote, rewrite or cannot be reached.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::world::*;

pub(crate) const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn writes_to(resource: &str) -> Value {
    json!([{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}])
}

pub(crate) fn only_in(namespace: &Namespace) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace.name}})
}

fn webhook(w: &World, sort: &str, client_config: Value, resource: &str) -> Value {
    object(ADMISSION, &format!("{sort}WebhookConfiguration"), &w.id).with(json!({"webhooks": [{
        "name": "hook.example.com",
        "clientConfig": client_config,
        "namespaceSelector": only_in(&w.work),
        "rules": writes_to(resource),
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }]}))
}

/// Serves a webhook that gives every write another annotation, and returns its `clientConfig`.
fn start_stamping() -> Value {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    #[expect(deprecated, reason = "ring is the workspace's provider")]
    let tls = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.serialize_der().try_into().unwrap());
    let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            std::thread::spawn(move || stamp(stream));
        }
    });
    json!({"url": url, "caBundle": BASE64_STANDARD.encode(identity.cert.pem())})
}

fn stamp(mut stream: StreamOwned<ServerConnection, TcpStream>) -> io::Result<()> {
    let mut request = BufReader::new(&mut stream);
    (&mut request).lines().map_while(Result::ok).find(String::is_empty);
    let review = Value::deserialize(&mut serde_json::Deserializer::from_reader(request))?;
    let uid = &review["request"]["uid"];
    let patch = json!([{"op": "add", "path": "/metadata/annotations/stamp", "value": uid}]).to_string();
    let response =
        json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)});
    let body = review.with(json!({"request": null, "response": response})).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}

#[test]
fn a_webhook_that_stamps_every_write_makes_no_difference() {
    let w = World::new();
    // The server adds a protocol inside an atomic list, so only a dry-run can tell that this is in sync.
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web")
        .with(json!({"metadata": {"annotations": {"a": "b"}}, "spec": {"ingress": [{"ports": [{"port": 80}]}]}}));
    w.work.apply(&webhook(&w, "Mutating", start_stamping(), "networkpolicies"));
    until("the webhook is in force", || {
        w.cluster.dry_run(&policy.inside(&w.work.name)).unwrap()["metadata"]["annotations"]["stamp"].is_string()
    });
    let commit = w.commit(files! {"web/a.yaml" => &policy});
    w.start();
    let app = w.auto_app("web");
    app.until_clean_at(&commit);

    let (shard, mark) = (&w.fleet.shards()[0], w.cluster.audit().mark());
    shard.terminate().unwrap();
    shard.restart().unwrap();
    app.refresh();
    w.assert_settled();
    let patches =
        w.requests(mark).into_iter().filter(|each| each.resource == "networkpolicies" && each.verb == "patch");
    assert_eq!(patches.map(|patch| patch.is_write()).collect::<Vec<_>>(), [false]);
}

#[test]
fn no_secret_value_is_repeated_when_the_server_quotes_it() {
    let w = World::new();
    let login = |password: &str| {
        // The hint is a part of the stored password, whose other part must not be left over.
        let annotations = json!({"token": password.replace("sesame", "token"), "hint": BASE64_STANDARD.encode("old")});
        secret("login", json!({"password": password})).with(json!({"metadata": {"annotations": annotations}}))
    };
    w.commit(files! {"web/a.yaml" => login("old-sesame")});
    w.start();
    let app = w.app("web");
    app.sync();

    let validation = json!({
        "expression": "!('password' in object.data)",
        "messageExpression": "'too weak: ' + object.data.password + ' after ' + oldObject.data.password + ' with '
            + object.metadata.annotations.token + ' after ' + oldObject.metadata.annotations.token",
    });
    let constraints = json!({"namespaceSelector": only_in(&w.work), "resourceRules": writes_to("secrets")});
    let policy = json!({"spec": {"matchConstraints": constraints, "validations": [validation]}});
    w.work.apply(&object(ADMISSION, "ValidatingAdmissionPolicy", &w.id).with(policy));
    let binding = json!({"spec": {"policyName": w.id, "validationActions": ["Deny"]}});
    w.work.apply(&object(ADMISSION, "ValidatingAdmissionPolicyBinding", &w.id).with(binding));
    until("the policy is in force", || w.cluster.dry_run(&login("probe").inside(&w.work.name)).is_err());

    let mut told = String::new();
    let config = |text| {
        secret("pull", json!({".dockerconfigjson": text})).with(json!({"type": "kubernetes.io/dockerconfigjson"}))
    };
    for (manifest, words) in [
        (login("new-sesame"), "too weak"),
        (config("{\"auths\": new-sesame"), ".dockerconfigjson"),
        (object("v1", "Secret", "plain").with(json!({"data": {"key": "new-sesame!"}})), "base64"),
        (secret("number", json!({"pin": 73915528})), "pin"),
    ] {
        w.commit(files! {"web/a.yaml" => [manifest, config_map("a", "")], "web/b.yaml" => login("new-sesame")});
        app.sync_fails(words);
        told += &app.live().to_string();
    }
    w.assert_settled();

    told.extend(w.fleet.services().iter().map(|service| service.log()));
    told += &json!(w.cluster.list("v1", "Event", Some(&w.control.name)).unwrap()).to_string();
    for value in ["old-sesame", "new-sesame", "-sesame", "old-token", "new-token", "73915528"] {
        assert!(!told.contains(value) && !told.contains(&BASE64_STANDARD.encode(value)), "{value} is in {told}");
    }
}

#[test]
fn a_webhook_that_is_down_makes_a_doubt_unknown_and_never_synced() {
    let w = World::new();
    let a = config_map("a", "one");
    let commit = w.commit(files! {"web/a.yaml" => &a});
    w.start();
    let app = w.app("web");
    app.sync();
    app.until_clean_at(&commit);

    let down = argosy_testbed::Port::reserve().unwrap();
    let webhook = webhook(&w, "Validating", json!({"url": format!("https://{down}")}), "configmaps");
    let is_refused = || w.cluster.dry_run(&a.inside(&w.work.name)).is_err();
    w.work.apply(&webhook);
    until("the webhook is in force", is_refused);
    let changed = w.commit(files! {"web/a.yaml" => config_map("a", "two")});
    app.until_unknown("ComparisonError", &["hook.example.com"]);

    w.work.delete(&webhook);
    until("the webhook is gone", || !is_refused());
    app.sync();
    app.until_clean_at(&changed);
    w.assert_settled();
}
