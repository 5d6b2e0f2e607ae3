use std::sync::Arc;

use argosy_proto::repo::Credentials;
use argosy_testbed::Link;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use parking_lot::Mutex;

use super::*;

const HOUR: u64 = 3_600_000;

fn bench() -> Bench {
    Bench::new(files! {"app/a.yaml" => config_map("first")})
}

#[tokio::test]
async fn resolves_every_kind_of_revision() {
    let bench = bench();
    let first = bench.git("rev-parse HEAD");
    bench.git("tag --annotate --message=one v1");
    bench.git("branch topic/one");
    let pull = bench.commit(files! {"app/a.yaml" => config_map("pull")});
    bench.git("update-ref refs/pull/7/head HEAD");
    bench.git("reset --hard HEAD~");
    let head = bench.commit(files! {"app/a.yaml" => config_map("head")});
    for (revision, commit, name) in [
        ("", &head, "head"),
        ("HEAD", &head, "head"),
        ("main", &head, "head"),
        ("v1", &first, "first"),
        ("1.*", &first, "first"),
        ("refs/tags/v1", &first, "first"),
        ("topic/one", &first, "first"),
        ("refs/pull/7/head", &pull, "pull"),
        (&first, &first, "first"),
        (&first[..8], &first, "first"),
    ] {
        assert_eq!(&bench.resolve(bench.repository(), revision, HOUR).await.unwrap(), commit, "{revision}");
        let request = RenderRequest { revision: commit.clone(), ..bench.request(json!({})) };
        assert_eq!(bench.send(request).await.unwrap().names(), name);
    }
    for (revision, words) in [("absent", "'absent'"), ("--all", "'--all'"), ("abcdef12", "abcdef12"), ("2.*", "range")]
    {
        let failure = bench.resolve(bench.repository(), revision, HOUR).await.unwrap_err();
        assert!(failure.message.contains(words) && !failure.outage, "{failure:?}");
    }
    let absent = "1".repeat(40);
    bench.assert_refused(RenderRequest { revision: absent.clone(), ..bench.request(json!({})) }, &[&absent]).await;
}

#[tokio::test]
async fn follows_rewritten_history_and_a_branch_that_becomes_a_folder() {
    let bench = bench();
    bench.commit(files! {"app/a.yaml" => config_map("dropped")});
    bench.git("branch topic");
    assert_eq!(bench.render(json!({})).await.names(), "dropped");
    for command in ["branch -D topic", "reset --hard HEAD~", "branch topic/next"] {
        bench.git(command);
    }
    bench.commit(files! {"app/a.yaml" => config_map("rewritten")});
    assert_eq!(bench.render(json!({})).await.names(), "rewritten");
}

#[tokio::test]
async fn callers_share_a_listing_within_their_max_age() {
    let bench = bench();
    let first = bench.resolve(bench.repository(), "main", 0).await.unwrap();
    let one_listing = bench.server.calls();
    let second = bench.commit(files! {});
    assert_eq!(bench.resolve(bench.repository(), "HEAD", HOUR).await.unwrap(), first);
    assert_eq!(bench.server.calls(), one_listing);
    let all = futures::future::join_all((0..20).map(|_| bench.resolve(bench.repository(), "main", 0))).await;
    assert!(all.iter().all(|commit| commit.as_ref() == Ok(&second)));
    assert_eq!(bench.server.calls(), 2 * one_listing);
}

#[tokio::test]
async fn what_one_password_fetched_is_not_served_to_another() {
    let bench = bench();
    bench.server.require_password("robot", "hunter2 $'\"");
    let request = |repository| RenderRequest { repository: Some(repository), ..bench.request(json!({})) };
    let mut eager = login(bench.repository(), "hunter2 $'\"");
    eager.credentials.as_mut().unwrap().force_basic_auth = true;
    let in_url = |password| bench.repo.url.replace("//", &format!("//robot:{password}@"));
    let in_url = |password| Repository { url: in_url(password), ..Repository::default() };
    let only_user = Repository { url: bench.repo.url.replace("//", "//robot@"), ..Repository::default() };
    for right in [
        login(only_user, "hunter2 $'\""),
        login(bench.repository(), "hunter2 $'\"\n"),
        eager,
        in_url("hunter2%20$'%22"),
    ] {
        assert_eq!(bench.send(request(right)).await.unwrap().names(), "first");
    }
    for wrong in [bench.repository(), login(bench.repository(), "hunter2-wrong"), in_url("hunter2-wrong")] {
        let failure = bench.send(request(wrong)).await.unwrap_err();
        assert!(failure.message.contains("uthentication") && !failure.outage, "{failure:?}");
        assert!(!failure.message.contains("hunter2"));
    }

    bench.server.require_password("robot", "rotated");
    let revoked = login(bench.repository(), "hunter2 $'\"\n");
    assert!(bench.resolve(revoked.clone(), "main", 0).await.is_err());
    assert!(bench.send(request(revoked)).await.is_err());
}

/// Serves on loopback, and returns the origin.
pub(super) async fn serve(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    origin
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect_to_another_host() {
    let bench = bench();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = |host: &'static str| {
        let seen = seen.clone();
        move |headers: &HeaderMap| {
            let given = headers.get(header::AUTHORIZATION);
            seen.lock().extend(given.map(|value| format!("{host} {}", value.to_str().unwrap())));
            given.is_some()
        }
    };
    let challenge = || (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Basic realm=\"git\"")]).into_response();
    let note = record("other");
    let other = serve(axum::Router::new().fallback(move |method: Method, headers: HeaderMap| async move {
        note(&headers);
        // It challenges only the request that follows the redirected one.
        let kind = [(header::CONTENT_TYPE, "application/x-git-upload-pack-advertisement")];
        if method == Method::GET { (kind, "000eversion 2\n000cls-refs\n0000").into_response() } else { challenge() }
    }))
    .await;
    let note = record("own");
    let own = serve(axum::Router::new().fallback(move |headers: HeaderMap| async move {
        let target = format!("{other}/a.git/info/refs?service=git-upload-pack");
        if note(&headers) { Redirect::temporary(&target).into_response() } else { challenge() }
    }))
    .await;

    let repository = Repository { url: format!("{own}/a.git"), ..Repository::default() };
    let token = Credentials { bearer_token: "token".into(), ..Credentials::default() };
    for repository in [login(repository.clone(), "secret"), Repository { credentials: Some(token), ..repository }] {
        assert!(bench.resolve(repository, "main", 0).await.is_err());
    }
    seen.lock().dedup();
    assert_eq!(*seen.lock(), ["own Basic cm9ib3Q6c2VjcmV0", "own Bearer token"]);
}

#[tokio::test]
async fn a_repository_that_has_moved_is_found_with_credentials_too() {
    let bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    let target = format!("{}/info/refs?service=git-upload-pack", bench.repo.url);
    let old = serve(axum::Router::new().fallback(move || async move { Redirect::permanent(&target) })).await;
    let repository = login(Repository { url: format!("{old}/a.git"), ..Repository::default() }, "secret");
    assert_eq!(bench.send(bench.request_to(repository, json!({}))).await.unwrap().names(), "a");
}

#[tokio::test]
async fn an_outage_is_told_from_a_permanent_error() {
    let bench = bench();
    for (status, outage) in [(404, false), (403, false), (429, true), (503, true)] {
        let origin =
            serve(axum::Router::new().fallback(move || async move { StatusCode::from_u16(status).unwrap() })).await;
        let repository = Repository { url: format!("{origin}/a.git"), ..Repository::default() };
        assert_eq!(bench.resolve(repository, "main", 0).await.unwrap_err().outage, outage, "{status}");
    }

    let link = Link::to(bench.server.port()).unwrap();
    let repository =
        Repository { url: format!("http://127.0.0.1:{}/config.git", link.port()), ..Repository::default() };
    let request = RenderRequest { repository: Some(repository.clone()), ..bench.request(json!({})) };
    bench.send(request.clone()).await.unwrap();
    link.cut();
    assert!(bench.resolve(repository.clone(), "main", 0).await.unwrap_err().outage);
    assert_eq!(bench.send(request).await.unwrap().names(), "first");
    link.restore();
    assert!(bench.resolve(repository, "main", 0).await.is_ok());
}

#[tokio::test]
async fn local_repositories_need_a_flag() {
    let mut bench = bench();
    let path = bench.repo.folder.display().to_string();
    let local = [path.clone(), format!("file://{path}")].map(|url| Repository { url, ..Repository::default() });
    for repository in local.clone() {
        let failure = bench.resolve(repository, "main", 0).await.unwrap_err();
        assert!(failure.message.contains("--allow-local-repositories"));
    }
    let mut settings = Settings::default();
    settings.git.local_repositories = true;
    bench.renderer = Renderer::new(bench.folder.path(), settings, Cache::new(0, None)).unwrap();
    for repository in local {
        let request = RenderRequest { repository: Some(repository), ..bench.request(json!({})) };
        assert_eq!(bench.send(request).await.unwrap().names(), "first");
    }
}
