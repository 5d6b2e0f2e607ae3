//! Against the real git-lfs, and a server that sends it on to another host for the content.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use argosy_proto::repo::Credentials;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::post;
use axum::{Json, Router};

use super::git::serve;
use super::*;

fn pointer(content: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, content.as_bytes());
    let oid: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {}\n", content.len())
}

/// Serves a repository as the git server does, with LFS beside it. Every object has `content`. Counts downloads.
async fn with_lfs(bench: &Bench, content: String) -> (Repository, Arc<AtomicUsize>) {
    let downloads = Arc::new(AtomicUsize::new(0));
    let count = downloads.clone();
    let store = serve(Router::new().fallback(move |headers: HeaderMap| async move {
        count.fetch_add(1, Ordering::Relaxed);
        if headers.contains_key(header::AUTHORIZATION) { Err(StatusCode::BAD_REQUEST) } else { Ok(content) }
    }))
    .await;
    let batch = move |headers: HeaderMap, body: Bytes| async move {
        if headers.get(header::AUTHORIZATION).is_none_or(|given| given != "Basic cm9ib3Q6d29yZA==") {
            return Err((StatusCode::UNAUTHORIZED, [("lfs-authenticate", "Basic realm=\"lfs\"")]));
        }
        let mut object = serde_json::from_slice::<Value>(&body).unwrap()["objects"][0].take();
        object["authenticated"] = true.into();
        object["actions"] = json!({"download": {"href": format!("{store}/object?signature=hunter2")}});
        Ok(([(header::CONTENT_TYPE, "application/vnd.git-lfs+json")], Json(json!({"objects": [object]}))))
    };
    // Git's dumb protocol needs only files.
    bench.git("update-server-info");
    let folder = bench.repo.folder.join(".git");
    let files = move |uri: axum::http::Uri| async move {
        std::fs::read(folder.join(uri.path().trim_start_matches("/a.git/"))).map_err(|_| StatusCode::NOT_FOUND)
    };
    let origin = serve(Router::new().route("/a.git/info/lfs/objects/batch", post(batch)).fallback(files)).await;
    (Repository { url: format!("{origin}/a.git"), lfs: true, ..Repository::default() }, downloads)
}

#[tokio::test]
async fn large_files_are_downloaded_once_and_only_when_read() {
    let content = config_map("large").to_string();
    let files = files! {
        "app/a.yaml" => pointer(&content),
        "app/video.mp4" => pointer("never read"),
        "overlay/kustomization.yaml" => json!({"resources": ["a.yaml"]}),
        "overlay/a.yaml" => pointer(&content),
    };
    let bench = Bench::new(files);
    for force_basic_auth in [false, true] {
        let (anonymous, downloads) = with_lfs(&bench, content.clone()).await;
        let credentials = Credentials { force_basic_auth, ..login(anonymous.clone(), "word").credentials.unwrap() };
        let repository = Repository { credentials: Some(credentials), ..anonymous.clone() };
        bench.assert_refused(bench.request_to(anonymous, json!({})), &["app/a.yaml", "git lfs"]).await;
        for path in ["app", "overlay"] {
            let answer = bench.send(bench.request_to(repository.clone(), json!({"path": path}))).await;
            assert_eq!(answer.unwrap().names(), "large");
        }
        assert_eq!(downloads.load(Ordering::Relaxed), 1);
        bench
            .assert_refused(bench.request_to(Repository { lfs: false, ..repository }, json!({})), &["enableLfs"])
            .await;
    }
}

#[tokio::test]
async fn a_large_file_that_is_not_what_its_pointer_says_is_refused() {
    let bench = Bench::new(files! {
        "app/a.yaml" => pointer("right"),
        "huge/a.yaml" => pointer("right").replace("size 5", "size 5000000000"),
    });
    let repository = login(with_lfs(&bench, "wrong".into()).await.0, "word");
    let failure = bench.send(bench.request_to(repository.clone(), json!({}))).await.unwrap_err();
    assert!(failure.message.contains("app/a.yaml") && !failure.message.contains("hunter2"), "{failure:?}");
    bench.assert_refused(bench.request_to(repository, json!({"path": "huge"})), &["limit"]).await;
}
