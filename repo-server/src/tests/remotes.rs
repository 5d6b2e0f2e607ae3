//! Kustomize's remote bases, files and charts.

use super::site::*;
use super::*;

fn resources(folder: &str, resources: &[&str]) -> Files {
    files! {format!("{folder}/kustomization.yaml") => json!({"resources": resources})}
}

#[tokio::test]
async fn a_remote_base_is_looked_up_once_for_each_commit() {
    let bench = Bench::new(files! {"README" => ""});
    let [outer, inner] = ["outer", "inner"].map(|name| bench.server.create(name).unwrap());
    inner.commit([resources(".", &["a.yaml"]), files! {"a.yaml" => config_map("inner")}].concat()).unwrap();
    let base = [resources("overlay", &["../base", &inner.url]), resources("base", &["a.yaml"])].concat();
    outer.commit([base, files! {"base/a.yaml" => config_map("one")}].concat()).unwrap();
    outer.git(&["tag", "v1"]).unwrap();
    let (moving, pinned) = (format!("{}//overlay", outer.url), format!("{}/base?ref=v1", outer.url));
    let annotated = json!({"resources": [moving], "commonAnnotations": {"from": moving}});
    bench.commit([files! {"app/kustomization.yaml" => annotated}, resources(".", &[&pinned])].concat());
    let first = bench.render(json!({})).await;
    assert_eq!(
        (&*first.names(), &first.objects()[0]["metadata"]["annotations"]["from"]),
        ("inner one", &json!(moving))
    );

    bench.commit(files! {"README" => "other"});
    assert!(first.is_same_render(&bench.render(json!({})).await));
    outer.commit(files! {"base/a.yaml" => config_map("two")}).unwrap();
    assert_eq!(bench.render(json!({})).await.names(), "inner one");
    let hard = RenderRequest { hard_refresh: true, ..bench.request(json!({})) };
    assert_eq!(bench.send(hard).await.unwrap().names(), "inner two");
    assert_eq!(bench.render(json!({"path": "."})).await.names(), "one");
}

#[tokio::test]
async fn a_remote_base_gets_credentials_on_the_same_server_only() {
    let (bench, elsewhere) = (Bench::new(files! {"README" => ""}), GitServer::start().unwrap());
    for (server, folder) in [(&bench.server, "near"), (&elsewhere, "far")] {
        server.require_password("robot", "hunter2");
        let base = server.create("base").unwrap();
        base.commit([resources(".", &["a.yaml"]), files! {"a.yaml" => config_map("a")}].concat()).unwrap();
        bench.commit(resources(folder, &[&base.url]));
    }
    let repository = Some(login(bench.repository(), "hunter2"));
    let request = |path| RenderRequest { repository: repository.clone(), ..bench.request(json!({"path": path})) };
    assert_eq!(bench.send(request("near")).await.unwrap().names(), "a");
    bench.assert_refused(request("far"), &["far/kustomization.yaml", "no credentials"]).await;
}

#[tokio::test]
async fn a_remote_base_stays_in_its_repository() {
    let bench = Bench::new(files! {"README" => ""});
    let remote = bench.server.create("remote").unwrap();
    let circle = format!("{}//circle", remote.url);
    remote.commit([resources("up", &["../../../repository/app"]), resources("circle", &[&circle])].concat()).unwrap();
    for (written, words) in [
        (format!("{}//up", remote.url), "outside the repository"),
        (format!("{}//../config.git", remote.url), "outside the repository"),
        (format!("{}//absent", remote.url), "absent is not a folder"),
        (format!("{}?ref=--all", remote.url), "unable to resolve"),
        (format!("file://{}", remote.folder.display()), "--allow-local-repositories"),
        (circle, "cycle"),
    ] {
        bench.commit(resources("app", &[&written]));
        bench.assert_refused(bench.request(json!({})), &[words]).await;
    }
}

#[tokio::test]
async fn remote_files_and_charts_are_fetched_for_kustomize() {
    let site = Site::start().await;
    site.publish(&["1.0.0", "2.0.0"]);
    site.put("/a/b/c.yaml", config_map("remote").to_string());
    site.put("/notes.txt", "text");
    site.put("/values.yaml", "out: lent");
    let at = |path| format!("{}/{path}", site.url);
    let kustomization = json!({
        "resources": [at("a/b/c.yaml")],
        "configMapGenerator": [{"name": "made", "files": [at("notes.txt"), format!("key={}", at("notes.txt"))]}],
        "generatorOptions": {"disableNameSuffixHash": true},
        "helmCharts": [
            {"name": "shop", "repo": site.url, "version": "1.0.0", "releaseName": "x", "valuesFile": at("values.yaml")},
            {"name": "shop", "repo": site.url, "releaseName": "y"},
        ],
    });
    let bench = Bench::new(files! {"app/kustomization.yaml" => kustomization});
    let mut request = with_options(bench.request(json!({})), "--enable-helm");
    request.chart_repositories.insert(site.url.clone(), site.repository());
    let answer = bench.send(request).await.unwrap();
    assert_eq!(answer.names(), "made remote x-shop y-shop");
    let data: Vec<_> = answer.objects().iter().map(|object| object["data"].clone()).collect();
    assert_eq!(json!(data), json!([{"notes.txt": "text", "key": "text"}, null, {"out": "lent"}, {"out": "2.0.0"}]));
    assert_eq!(site.calls().matches("c.yaml").count(), 1);

    bench.commit(resources("app", &[&at("a/b/absent.yaml")]));
    bench.assert_refused(bench.request(json!({})), &["absent.yaml", "404"]).await;
}
