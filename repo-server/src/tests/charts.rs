use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};

use super::site::*;
use super::transport::{authority, issue, terminate_tls};
use super::*;

async fn shop_at(versions: &[&str]) -> (Bench, Site) {
    let site = Site::start().await;
    site.publish(versions);
    (Bench::new(files! {"README" => ""}), site)
}

#[tokio::test]
async fn a_chart_follows_its_range_and_is_downloaded_once() {
    let (bench, site) = shop_at(&["1.2.0", "1.10.0", "2.0.0", "1.11.0-rc.1"]).await;
    let render =
        async |revision, source| output(&bench.render_from(&site.repository(), revision, source).await.unwrap());
    assert_eq!(render("1.*", json!({})).await, "1.10.0");
    assert_eq!(site.calls(), "/index.yaml /shop-1.10.0.tgz");
    assert_eq!(render("1.10.0", json!({"helm": {"values": "out: own", "valueFiles": ["values.yaml"]}})).await, "own");
    assert_eq!(site.calls(), "");

    site.publish(&["1.10.0", "1.12.0"]);
    assert_eq!(render("1.12.0", json!({})).await, "1.12.0");
    site.put("/shop-1.12.0.tgz", archive([shop("1.12.0"), files! {"shop/values.yaml" => "out: anew"}].concat()));
    let request = bench.request_from(&site.repository(), "^1", json!({})).await.unwrap();
    assert_eq!(output(&bench.send(request.clone()).await.unwrap()), "1.12.0");
    assert_eq!(output(&bench.send(RenderRequest { hard_refresh: true, ..request }).await.unwrap()), "anew");
}

#[tokio::test]
async fn an_index_that_has_not_changed_is_not_sent_again() {
    let (bench, site) = shop_at(&["1.0.0"]).await;
    site.put(
        "/index.yaml",
        ([(header::ETAG, "\"one\"")], "entries: {shop: [{version: 1.0.0, urls: [shop-1.0.0.tgz]}]}"),
    );
    bench.request_from(&site.repository(), "*", json!({})).await.unwrap();
    site.route("/index.yaml", |request| match request.headers.get(header::IF_NONE_MATCH) {
        Some(etag) if etag == "\"one\"" => StatusCode::NOT_MODIFIED.into_response(),
        _ => StatusCode::GONE.into_response(),
    });
    assert_eq!(bench.request_from(&site.repository(), "*", json!({})).await.unwrap().revision, "1.0.0");
}

#[tokio::test]
async fn faults_are_named_and_outages_told_from_errors() {
    let (bench, site) = shop_at(&["1.0.0", "2.0.0", "3.0.0", "4.0.0"]).await;
    site.put("/shop-1.0.0.tgz", "<html>Sign in</html>");
    site.put("/shop-2.0.0.tgz", StatusCode::BAD_GATEWAY);
    site.put("/shop-3.0.0.tgz", (StatusCode::UNAUTHORIZED, "hunter2"));
    site.put("/shop-4.0.0.tgz", Redirect::temporary("/shop-4.0.0.tgz"));
    let repository =
        Repository { url: format!("http://robot:hunter2@127.0.0.1:{}/?key=hunter2", site.port), ..site.repository() };
    for (revision, words, outage) in [
        ("1.0.0", "the chart shop 1.0.0: the download is damaged", false),
        ("2.0.0", "502", true),
        ("3.0.0", "401", false),
        ("4.0.0", "redirects", false),
        ("5.0.0", "no version of shop", false),
        (">5", "no version of shop", false),
        ("", "needs a version", false),
    ] {
        let failure = bench.render_from(&repository, revision, json!({})).await.unwrap_err();
        let as_expected = failure.message.contains(words) && failure.outage == outage;
        assert!(as_expected && !failure.message.contains("hunter2"), "{revision}: {failure:?}");
    }
    let closed = argosy_testbed::Port::reserve().unwrap();
    let away = Repository { url: format!("http://{closed}"), ..site.repository() };
    assert!(bench.render_from(&away, "*", json!({})).await.unwrap_err().outage);
}

#[tokio::test]
async fn credentials_go_to_another_host_only_if_the_source_says_so() {
    let ((bench, site), other) = (shop_at(&[]).await, Site::start().await);
    other.publish(&["1.0.0", "2.0.0"]);
    let releases = json!([
        {"version": "1.0.0", "urls": [format!("{}/shop-1.0.0.tgz", other.url)]},
        {"version": "2.0.0", "urls": ["/moved"]},
    ]);
    site.route("/index.yaml", move |request| match authorization(request) {
        BASIC => json!({"entries": {"shop": releases}}).to_string().into_response(),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    });
    site.put("/moved", Redirect::temporary(&format!("{}/shop-2.0.0.tgz", other.url)));
    let private = login(site.repository(), "hunter2\n");
    for (version, pass, seen) in
        [("1.0.0", false, "/shop-1.0.0.tgz"), ("1.0.0", true, "/shop-1.0.0.tgz+"), ("2.0.0", true, "/shop-2.0.0.tgz")]
    {
        bench.render_from(&private, version, json!({"helm": {"passCredentials": pass}})).await.unwrap();
        assert_eq!(other.calls(), seen);
    }
    assert!(bench.render_from(&site.repository(), "1.0.0", json!({})).await.is_err(), "a download is not shared");
}

#[tokio::test]
async fn https_takes_a_private_authority_and_a_client_certificate() {
    let (bench, site) = shop_at(&["1.0.0"]).await;
    let authority = authority();
    let (certificate, key) = issue(&authority, "robot");
    let credentials = Credentials {
        tls_client_certificate: certificate.pem(),
        tls_client_key: key.serialize_pem(),
        ..Default::default()
    };
    let url = format!("https://127.0.0.1:{}", terminate_tls(&authority, site.port).await);
    let untrusted = Repository { url, credentials: Some(credentials), ..site.repository() };
    let trusted = Repository { ca_certificates: authority.pem(), ..untrusted.clone() };
    let render = async |repository| bench.render_from(&repository, "*", json!({})).await;
    assert!(render(trusted.clone()).await.is_ok());
    assert!(render(Repository { insecure: true, ..untrusted.clone() }).await.is_ok());
    assert!(render(Repository { credentials: None, ..trusted }).await.is_err());
    let failure = render(untrusted).await.unwrap_err();
    assert!(failure.message.contains("certificate") && !failure.outage, "{failure:?}");
}

#[tokio::test]
async fn a_proxy_is_used_unless_the_host_is_exempt() {
    let (bench, site) = shop_at(&["1.0.0"]).await;
    let closed = argosy_testbed::Port::reserve().unwrap();
    let proxied = Repository { url: format!("http://{closed}"), proxy: site.url.clone(), ..site.repository() };
    assert!(bench.render_from(&proxied, "*", json!({})).await.is_ok());
    assert!(bench.render_from(&Repository { no_proxy: "127.0.0.1".into(), ..proxied }, "*", json!({})).await.is_err());
}

#[tokio::test]
async fn dependencies_are_asked_for_downloaded_once_and_held_by_a_lock() {
    let (bench, site) = shop_at(&["1.0.0", "1.1.0", "2.0.0"]).await;
    let dependencies = json!([
        {"name": "local", "version": "1.0.0", "repository": "file://../local"},
        {"name": "shop", "version": "~1", "repository": site.url},
        {"name": "shop", "version": "2.0.0", "repository": "@private", "alias": "two", "condition": "two.enabled"},
    ]);
    bench.commit([umbrella(dependencies), chart("local", "0")].concat());
    let asked = bench.parts(bench.request(json!({}))).await;
    assert!(matches!(&asked[..], [Part::ChartRepositoriesNeeded(it)] if it.names == ["@private", &site.url]));
    let request = |source| {
        let repositories = ["@private", &site.url].map(|name| (name.to_owned(), login(site.repository(), "hunter2")));
        RenderRequest { chart_repositories: repositories.into(), ..bench.request(source) }
    };
    let first = bench.send(request(json!({}))).await.unwrap();
    assert_eq!(outputs(&first), "0 1.1.0 2.0.0");
    assert_eq!(site.calls().matches(".tgz+").count(), 2);
    assert_eq!(
        outputs(&bench.send(request(json!({"helm": {"values": "two: {enabled: false}"}}))).await.unwrap()),
        "0 1.1.0"
    );
    assert_eq!(site.calls(), "");

    bench.commit(files! {"README" => "other"});
    assert!(first.is_same_render(&bench.send(request(json!({}))).await.unwrap()));
    assert_eq!(site.calls(), "/index.yaml+");
    let lock = |version| {
        let locked = json!([{"name": "shop", "version": version}, {"name": "shop", "version": "2.0.0"}]);
        files! {"app/Chart.lock" => json!({"dependencies": locked})}
    };
    bench.commit(lock("1.0.0"));
    assert_eq!(outputs(&bench.send(request(json!({}))).await.unwrap()), "0 1.0.0 2.0.0");
    bench.commit(lock("0.9.0"));
    bench.assert_refused(request(json!({})), &["app/Chart.lock", "helm dependency update"]).await;
}

#[tokio::test]
async fn a_random_value_in_a_dependency_is_not_shared() {
    let (bench, site) = shop_at(&["1.0.0"]).await;
    site.put("/shop-1.0.0.tgz", archive(chart("shop", "randAlphaNum 20")));
    let requirements = json!({"dependencies": [{"name": "shop", "version": "1.0.0", "repository": site.url}]});
    bench.commit(files! {"app/Chart.yaml" => "{apiVersion: v1, name: app, version: 1.0.0}", "app/requirements.yaml" => requirements});
    let mut request = bench.request(json!({"helm": {"releaseName": "same"}}));
    request.chart_repositories.insert(site.url.clone(), site.repository());
    let other = RenderRequest { application: Some(application("other")), ..request.clone() };
    assert_ne!(output(&bench.send(request).await.unwrap()), output(&bench.send(other).await.unwrap()));
}

#[tokio::test]
async fn a_value_file_at_a_url_is_read_once_for_each_commit() {
    let (bench, site) = shop_at(&[]).await;
    let source = json!({"path": "shop", "helm": {"valueFiles": [format!("{}/$ARGOCD_APP_NAME.yaml", site.url)]}});
    bench.commit(shop("1.0.0"));
    bench.assert_refused(bench.request(source.clone()), &["/shop.yaml", "404"]).await;
    for (served, commits, expected) in [("one", false, "one"), ("two", false, "one"), ("two", true, "two")] {
        site.put("/shop.yaml", format!("out: {served}"));
        if commits {
            bench.commit(files! {"README" => "other"});
        }
        assert_eq!(output(&bench.render(source.clone()).await), expected);
    }
    let mut request = bench.request(source);
    request.settings.insert("helm.valuesFileSchemes".into(), "https".into());
    bench.assert_refused(request, &["'http' is not allowed"]).await;
}
