use std::fs;

use argosy_kubernetes::{ControlOptions, ErrorKind};
use argosy_model::cluster::Exec;

use super::*;

/// A credential program that prints the file.
fn by_program(w: &World, file: &std::path::Path) -> Client {
    let env = [("FILE".to_owned(), file.display().to_string())].into();
    let exec = Exec { command: "sh".into(), args: vec!["-c".into(), r#"cat "$FILE""#.into()], env, ..Exec::default() };
    Client::for_cluster(&Connection { exec: Some(exec), ..by_token(w, &w.cluster) }).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn token_certificate_and_impersonation() {
    let w = World::new();
    let client = connect(&w);
    assert_eq!(who(&client).await.unwrap(), w.user.to_string());
    assert_eq!(who(&client.impersonating("someone").separate()).await.unwrap(), "someone");
    assert_eq!(who(&client.impersonating("")).await.unwrap_err().kind(), ErrorKind::Invalid);

    let config = w.cluster.certificate_config(w.tenant()).unwrap();
    let mut connection = Connection { bearer_token: String::new(), ..by_token(&w, &w.cluster) };
    (connection.tls.cert_data, connection.tls.key_data) = (pem(&config, "certData"), pem(&config, "keyData"));
    assert_eq!(who(&Client::for_cluster(&connection).unwrap()).await.unwrap(), w.tenant().to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_token_is_not_quoted() {
    let w = World::new();
    let client =
        Client::for_cluster(&Connection { bearer_token: "hunter2".into(), ..by_token(&w, &w.cluster) }).unwrap();
    let error = who(&client).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized);
    assert!(!format!("{error:?} {client:?}").contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_programs_credential_is_replaced_once_it_is_refused() {
    let w = World::new();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("credential");
    let issue =
        |status: Value| fs::write(&file, json!({"kind": "ExecCredential", "status": status}).to_string()).unwrap();
    let client = by_program(&w, &file);

    issue(json!({"token": "wrong"}));
    assert_eq!(who(&client).await.unwrap_err().kind(), ErrorKind::Unauthorized);

    // A certificate takes a new connection too.
    let config = w.cluster.certificate_config(w.tenant()).unwrap();
    let [certificate, key] = ["certData", "keyData"].map(|field| String::from_utf8(pem(&config, field)).unwrap());
    issue(json!({"clientCertificateData": certificate, "clientKeyData": key}));
    let user = eventually("it logs in", async || who(&client).await.ok());
    assert_eq!(user, w.tenant().to_string());

    issue(json!({"token": w.user.token()}));
    assert_eq!(who(&client).await.unwrap(), w.tenant().to_string(), "a good credential is kept");
    assert_eq!(who(&by_program(&w, &file)).await.unwrap(), w.user.to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_kubeconfig_user() {
    let w = World::new();
    let folder = tempfile::tempdir().unwrap();
    let config = w.cluster.certificate_config(w.user).unwrap();
    let credential = json!({"status": {"token": w.user.token()}}).to_string();
    for (name, content) in [
        ("ca.crt", pem(&config, "caData")),
        ("user.crt", pem(&config, "certData")),
        ("user.key", pem(&config, "keyData")),
        ("token", format!("{}\n", w.user.token()).into()),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let tls = &config["tlsClientConfig"];
    for user in [
        json!({"token": w.user.token()}),
        json!({"tokenFile": "token"}),
        json!({"client-certificate": "user.crt", "client-key": "user.key"}),
        json!({"client-certificate-data": tls["certData"], "client-key-data": tls["keyData"]}),
        json!({"exec": {"command": "echo", "args": [credential]}}),
        json!({"token": argosy_testbed::User::Admin.token(), "as": w.user.to_string(), "as-groups": ["a", "b"]}),
    ] {
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": w.cluster.url(), "certificate-authority": "ca.crt"}}],
            "users": [{"name": "u", "user": user}],
        });
        let path = folder.path().join("config");
        fs::write(&path, kubeconfig.to_string()).unwrap();
        let options = ControlOptions { kubeconfig: Some(path), namespace: "a".into(), application_namespaces: vec![] };
        assert_eq!(who(&options.connect().await.unwrap()).await, Ok(w.user.to_string()), "{user}");
    }
}
