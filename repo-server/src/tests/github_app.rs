use std::sync::Arc;

use argosy_proto::repo::Credentials;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use ring::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;

use super::git::serve;
use super::ssh::generate_key;
use super::*;

/// GitHub's API for the app 12, with the installation 34. Returns its base URL and the requests that it accepted.
async fn github(pem: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let key = RsaKeyPair::from_der(PrivatePkcs1KeyDer::from_pem_slice(pem.as_bytes()).unwrap().secret_pkcs1_der());
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.unwrap().public_key().as_ref().to_vec());
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let log = requests.clone();
    let answer = move |method: Method, uri: Uri, headers: HeaderMap| async move {
        let jwt = headers[header::AUTHORIZATION].to_str().unwrap().strip_prefix("Bearer ").unwrap();
        let part = |index| BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(index).unwrap()).unwrap();
        let claims: Value = serde_json::from_slice(&part(1)).unwrap();
        let left = claims["exp"].as_i64().unwrap() - jiff::Timestamp::now().as_second();
        let is_signed = key.verify(jwt.rsplit_once('.').unwrap().0.as_bytes(), &part(2)).is_ok();
        if !is_signed || claims["iss"] != "12" || !(1..=600).contains(&left) {
            return (StatusCode::UNAUTHORIZED, "");
        }
        log.lock().push(format!("{method} {uri}"));
        match uri.path() {
            "/api/v3/repos/team/one/installation" => (StatusCode::OK, r#"{"id": 34}"#),
            "/api/v3/app/installations/34/access_tokens" => (StatusCode::CREATED, r#"{"token": "ghs_issued"}"#),
            _ => (StatusCode::NOT_FOUND, ""),
        }
    };
    (format!("{}/api/v3/", serve(axum::Router::new().fallback(answer)).await), requests)
}

#[tokio::test]
async fn a_github_app_gets_one_token_for_all_repositories_of_an_installation() {
    let bench = Bench::new(files! {});
    let rsa =
        |name| generate_key(&bench.folder.path().join(name), &["-t", "rsa", "-b", "2048", "-m", "PEM"])[0].clone();
    let (key, other_key) = (rsa("right"), rsa("wrong"));
    let (base, requests) = github(&key).await;
    let [one, two] = ["team/one", "team/two"].map(|name| bench.server.create(name).unwrap());
    bench.server.require_password("x-access-token", "ghs_issued");
    let resolve = async |repo: &Repo, key: &str, app: &str, installation: &str| {
        let credentials = Credentials {
            github_app_private_key: key.into(),
            github_app_id: app.into(),
            github_app_installation_id: installation.into(),
            github_app_base_url: base.clone(),
            ..Credentials::default()
        };
        let repository = Repository { url: repo.url.clone(), credentials: Some(credentials), ..Repository::default() };
        bench.resolve(repository, "main", 0).await.map_err(|failure| failure.message)
    };

    let issue = "POST /api/v3/app/installations/34/access_tokens";
    for (installation, expected) in [("34\n", &[issue][..]), ("", &["GET /api/v3/repos/team/one/installation", issue])]
    {
        for repo in [&one, &two] {
            let commit = repo.commit(files! {}).unwrap();
            assert_eq!(resolve(repo, &key, "12", installation).await, Ok(commit));
        }
        assert_eq!(std::mem::take(&mut *requests.lock()), expected);
    }
    for (key, app, installation, words) in [
        (&*other_key, "12", "34", "refuses"),
        ("hunter2", "12", "34", "githubAppPrivateKey"),
        (&key, "", "34", "githubAppID"),
        (&key, "12", "../34", "githubAppInstallationID"),
        (&key, "12", "56", "404"),
    ] {
        let message = resolve(&one, key, app, installation).await.unwrap_err();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}
