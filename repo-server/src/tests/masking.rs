//! Inputs that make the real tools quote a secret.

use super::*;

const SECRET: &str = "hunter2-and-more";

async fn assert_masked(bench: &Bench, source: Value) {
    let message = bench.send(bench.request(source.clone())).await.unwrap_err().message;
    let quotes = ["hunter2", "aHVudGVy", "104 117 110"].iter().any(|piece| message.contains(piece));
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
    let secret =
        |value: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  a: {value}\n");
    let replacement = json!({"source": {"kind": "Secret", "fieldPath": "stringData.a.b"}, "targets": [{"select": {}}]});
    let cases: [(Value, Content); 8] = [
        (json!({"resources": ["a"]}), secret(&format!("*{SECRET}")).into()),
        (json!({"resources": ["a"]}), secret(&format!("{{{{{SECRET}}}}}")).into()),
        (json!({"resources": ["a"]}), secret(&format!("!!int {SECRET}")).into()),
        (json!({"resources": ["a"], "replacements": [replacement]}), secret(SECRET).into()),
        (
            json!({"secretGenerator": [{"name": "a", "envs": ["a"]}]}),
            Content::Bytes([b"A=", SECRET.as_bytes(), b"\xff"].concat()),
        ),
        (json!({"secretGenerator": [{"name": "a", "literals": [format!("a={SECRET}"), "no value"]}]}), "".into()),
        (json!({"patches": [{"patch": secret(SECRET).replace("name: a", "")}]}), "".into()),
        (json!({"patches": [{"patch": format!("- {{op: add, path: /stringData/a, value: {SECRET}}}")}]}), "".into()),
    ];
    let files = cases.iter().enumerate().flat_map(|(n, (kustomization, file))| {
        files! {format!("{n}/kustomization.yaml") => kustomization, format!("{n}/a") => file.clone()}
    });
    let bench = Bench::new(files.collect());
    for n in 0..cases.len() {
        assert_masked(&bench, json!({"path": n.to_string()})).await;
    }
}
