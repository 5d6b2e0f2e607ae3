//! Inputs that make the real tools quote a secret.

use super::*;

const SECRET: &str = "hunter2-and-more";

async fn assert_masked(bench: &Bench, source: Value) {
    let message = bench.send(bench.request(source.clone())).await.unwrap_err().message;
    let quotes = ["hunter2", "aHVudGVy"].iter().any(|piece| message.contains(piece));
    assert!(message.contains("***") && !quotes, "{source}: {message}");
}

#[tokio::test]
async fn helms_messages_hold_no_secret_value() {
    let schema = json!({"properties": {"connection": {"pattern": "^a$"}}});
    let files = files! {"app/values.schema.json" => schema, "values.yaml" => json!({"db": {"password": SECRET}})};
    let bench = Bench::new([chart("app", "fail (printf \"bad: %v\" .Values)"), files].concat());
    for helm in [
        json!({"valueFiles": ["/values.yaml"]}),
        json!({"valuesObject": {"env": [{"name": "API_TOKEN", "value": SECRET}]}}),
        json!({"parameters": [{"name": "auth.adminPassword", "value": SECRET}]}),
        json!({"values": format!("connection: {SECRET}")}),
    ] {
        assert_masked(&bench, json!({"helm": helm})).await;
    }
}

#[tokio::test]
async fn kustomizes_messages_hold_no_secret_value() {
    let secret = |metadata: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": SECRET}});
    let cases = [
        json!({"resources": ["nameless.yaml"]}),
        json!({"secretGenerator": [{"name": "a", "literals": [format!("a={SECRET}"), "no value"]}]}),
        json!({"patches": [{"patch": secret(json!({})).to_string()}]}),
        json!({"patches": [{"patch": format!("- {{op: add, path: /stringData/a, value: {SECRET}}}")}]}),
    ];
    let files = cases.iter().enumerate().flat_map(|(n, kustomization)| {
        let mut files = files! {format!("{n}/kustomization.yaml") => kustomization};
        files.extend((n == 0).then(|| ("0/nameless.yaml".into(), secret(json!({})).into())));
        files
    });
    let bench = Bench::new(files.collect());
    for n in 0..cases.len() {
        assert_masked(&bench, json!({"path": n.to_string()})).await;
    }
}
