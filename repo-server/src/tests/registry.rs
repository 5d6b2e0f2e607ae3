use argosy_proto::repo::RefSource;
use argosy_testbed::Registry;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};

use super::site::*;
use super::*;

const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

fn repository(url: String, kind: RepositoryType) -> Repository {
    login(Repository { url, r#type: kind.into(), plain_http: true, ..Repository::default() }, Registry::PASSWORD)
}

fn digest(content: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, content);
    format!("sha256:{}", digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn manifest(layers: &[(&str, &[u8])]) -> String {
    let describe =
        |kind: &str, content: &[u8]| json!({"mediaType": kind, "digest": digest(content), "size": content.len()});
    let layers: Vec<_> = layers.iter().map(|(kind, content)| describe(kind, content)).collect();
    json!({"schemaVersion": 2, "config": describe("application/vnd.oci.empty.v1+json", b"{}"), "layers": layers})
        .to_string()
}

/// Returns the manifest's digest.
async fn push_artifact(registry: &Registry, tag: &str, layers: &[(&str, &[u8])]) -> String {
    argosy_service::crypto_provider();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let send = async |request: reqwest::RequestBuilder| {
        request.header(header::AUTHORIZATION, BASIC).send().await.unwrap().error_for_status().unwrap()
    };
    let base = format!("http://{}/v2/team/config", registry.port);
    for content in layers.iter().map(|(_, content)| *content).chain([&b"{}"[..]]) {
        let opened = send(client.post(format!("{base}/blobs/uploads/"))).await;
        let place = opened.headers()[header::LOCATION].to_str().unwrap();
        send(client.put(format!("{place}&digest={}", digest(content))).body(content.to_vec())).await;
    }
    let request = client.put(format!("{base}/manifests/{tag}")).body(manifest(layers));
    send(request.header(header::CONTENT_TYPE, "application/vnd.oci.image.manifest.v1+json")).await;
    digest(manifest(layers).as_bytes())
}

#[tokio::test]
async fn a_chart_that_helm_pushed_is_a_source_a_dependency_and_an_artifact() {
    let (bench, registry) = (Bench::new(files! {"README" => ""}), Registry::start().unwrap());
    for version in ["1.2.0", "1.10.0+build", "2.0.0"] {
        bench.commit(shop(version));
        registry.push_chart(&bench.repo.folder.join("shop")).unwrap();
    }
    let charts = repository(format!("{}/charts", registry.port), RepositoryType::Helm);
    for (revision, expected) in [("1.x", "1.10.0+build"), ("1.2.0", "1.2.0")] {
        assert_eq!(output(&bench.render_from(&charts, revision, json!({})).await.unwrap()), expected);
    }
    let artifact = repository(format!("oci://{}/charts/shop", registry.port), RepositoryType::Oci);
    assert_eq!(output(&bench.render_from(&artifact, "^1", json!({"path": "."})).await.unwrap()), "1.10.0+build");

    let url = format!("oci://{}/charts", registry.port);
    bench.commit(umbrella(json!([{"name": "shop", "version": ">=1", "repository": url}])));
    let chart_repositories = [(url.clone(), Repository { url, ..charts.clone() })].into();
    assert_eq!(
        output(&bench.send(RenderRequest { chart_repositories, ..bench.request(json!({})) }).await.unwrap()),
        "2.0.0"
    );

    for (repository, revision, words) in [
        (login(charts.clone(), "wrong"), "1.2.0", "401"),
        (Repository { plain_http: false, ..charts.clone() }, "1.2.0", "insecureOCIForceHttp"),
        (Repository { url: format!("{}/charts/..", registry.port), ..charts.clone() }, "1.2.0", "HOST/NAME"),
        (charts, "3.0.0", "404"),
    ] {
        let failure = bench.render_from(&repository, revision, json!({})).await.unwrap_err();
        assert!(failure.message.contains(words) && !failure.outage, "{failure:?}");
    }
}

#[tokio::test]
async fn an_artifact_is_followed_by_tag_and_lends_its_files() {
    let (bench, registry) = (Bench::new(shop("1.0.0")), Registry::start().unwrap());
    let source = repository(format!("oci://{}/team/config", registry.port), RepositoryType::Oci);
    let content = |name| archive(files! {"./app/a.yaml" => config_map(name), "values.yaml" => format!("out: {name}")});
    let first = push_artifact(&registry, "latest", &[(LAYER, &content("one")), ("text/plain", b"a signature")]).await;
    assert_eq!(bench.resolve(source.clone(), "latest", 0).await.unwrap(), first);
    push_artifact(&registry, "latest", &[(LAYER, &content("two"))]).await;
    for (revision, name) in [("latest", "two"), (&first, "one")] {
        assert_eq!(bench.render_from(&source, revision, json!({})).await.unwrap().names(), name);
    }
    push_artifact(&registry, "image", &[(LAYER, &content("a")), (LAYER, &content("b"))]).await;
    for (revision, words) in [("image", "found 2"), ("absent", "no tag"), ("../../other", "no tag")] {
        assert!(bench.render_from(&source, revision, json!({})).await.unwrap_err().message.contains(words));
    }

    registry.process.kill();
    let mut request = bench.request(json!({"path": "shop", "helm": {"valueFiles": ["$lent/values.yaml"]}}));
    request.refs = vec![RefSource { name: "lent".into(), repository: Some(source.clone()), revision: first }];
    assert_eq!(output(&bench.send(request).await.unwrap()), "one");
    assert!(bench.resolve(source, "latest", 0).await.unwrap_err().outage);
}

/// The test registry has neither a token service, nor pages, nor storage on another host.
#[tokio::test]
async fn a_hosted_registry_has_tokens_pages_and_redirects() {
    let (bench, site, storage) = (Bench::new(files! {"README" => ""}), Site::start().await, Site::start().await);
    let layer = archive(files! {"app/a.yaml" => config_map("a")});
    let (manifest, layer_digest) = (manifest(&[(LAYER, &layer)]), digest(&layer));
    site.route("/token", |request| match (authorization(request), request.uri.query()) {
        (BASIC, Some("service=hub&scope=repository%3Aconfig%3Apull")) => r#"{"access_token": "good"}"#.into_response(),
        _ => StatusCode::FORBIDDEN.into_response(),
    });
    let challenge = format!(r#"Bearer realm="{}/token",service="hub""#, site.url);
    site.route("/v2/config/tags/list", move |request| match (authorization(request), request.uri.query()) {
        ("Bearer good", None) => {
            ([(header::LINK, r#"<?last=a>; rel="next""#)], r#"{"tags": ["1.0.0"]}"#).into_response()
        }
        ("Bearer good", _) => r#"{"tags": ["1.1.0"]}"#.into_response(),
        _ => (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge.clone())]).into_response(),
    });
    for reference in ["1.1.0".to_owned(), digest(manifest.as_bytes()), digest(b"other")] {
        site.put(&format!("/v2/config/manifests/{reference}"), manifest.clone());
    }
    site.put(&format!("/v2/config/blobs/{layer_digest}"), Redirect::temporary(&format!("{}/blob", storage.url)));

    let source = repository(format!("oci://127.0.0.1:{}/config", site.port), RepositoryType::Oci);
    storage.put("/blob", archive(files! {"app/a.yaml" => config_map("swapped")}));
    for (revision, words) in [("^1", "layer does not match"), (&digest(b"other"), "manifest does not match")] {
        assert!(bench.render_from(&source, revision, json!({})).await.unwrap_err().message.contains(words));
    }
    storage.put("/blob", layer);
    assert_eq!(bench.render_from(&source, "^1", json!({})).await.unwrap().names(), "a");
    assert_eq!((storage.calls().as_str(), site.calls().matches("/token").count()), ("/blob /blob", 1));
}
