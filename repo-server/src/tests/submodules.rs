use super::*;

impl Bench {
    /// Commits a submodule without cloning it.
    pub(super) fn link_submodule(&self, path: &str, url: &str, commit: &str) {
        link_submodule(&self.repo, path, url, commit);
    }
}

fn link_submodule(repo: &Repo, path: &str, url: &str, commit: &str) -> String {
    std::fs::create_dir_all(repo.folder.join(path)).unwrap();
    for (key, value) in [("path", path), ("url", url)] {
        repo.git(&["config", "--file=.gitmodules", "--", &format!("submodule.{path}.{key}"), value]).unwrap();
    }
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]).unwrap();
    repo.commit(files! {}).unwrap()
}

#[tokio::test]
async fn every_renderer_reads_nested_submodules_at_their_recorded_commits() {
    let bench = Bench::new(files! {
        "app/kustomization.yaml" => json!({"resources": ["../vendor/lib/base"]}),
        "linked/a.yaml" => link("../vendor/lib/base/inner/a.yaml"),
    });
    let [lib, inner] = ["lib", "inner"].map(|name| bench.server.create(name).unwrap());
    lib.commit(
        [files! {"base/kustomization.yaml" => json!({"resources": ["inner/a.yaml"]})}, chart("chart", "1")].concat(),
    )
    .unwrap();
    for name in ["first", "second"] {
        let recorded = inner.commit(files! {"a.yaml" => config_map(name)}).unwrap();
        inner.commit(files! {"a.yaml" => config_map("unrecorded")}).unwrap();
        bench.link_submodule("vendor/lib", "../lib.git", &link_submodule(&lib, "base/inner", &inner.url, &recorded));
        for source in [
            json!({}),
            json!({"path": "linked"}),
            json!({"path": "vendor", "directory": {"recurse": true, "include": "*/inner/*"}}),
        ] {
            assert_eq!(bench.render(source).await.names(), name);
        }
    }
    let chart = bench.render(json!({"path": "vendor/lib/chart"})).await;
    assert_eq!(chart.names(), "shop-chart");
    bench.commit(files! {"README.md" => "new"});
    assert!(chart.is_same_render(&bench.render(json!({"path": "vendor/lib/chart"})).await));
}

#[tokio::test]
async fn a_bad_submodule_fails_only_what_reads_it() {
    let bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    let lib = bench.server.create("lib").unwrap();
    let commit = lib.commit(files! {"a.yaml" => config_map("lib")}).unwrap();
    let (absent, local) = ("1".repeat(40), format!("file://{}", lib.folder.display()));
    let cases = [
        (&*lib.url, &absent, "unable to resolve"),
        ("../absent.git", &commit, "not found"),
        (&local, &commit, "local path"),
        ("../../../lib.git", &commit, "leaves the host"),
        ("--upload-pack=true", &commit, "dash"),
        ("ext::true", &commit, "remote helper"),
    ];
    for (n, (url, commit, _)) in cases.iter().enumerate() {
        bench.link_submodule(&format!("app/modules/{n}"), url, commit);
    }
    for (n, (.., words)) in cases.iter().enumerate() {
        let path = format!("app/modules/{n}");
        bench.assert_refused(bench.request(json!({"path": path})), &[&path, words]).await;
    }
    bench.assert_refused(bench.request(json!({"directory": {"recurse": true}})), &["submodule"]).await;
    for directory in [json!({}), json!({"recurse": true, "exclude": "modules/*"})] {
        assert_eq!(bench.render(json!({"directory": directory})).await.names(), "a");
    }
}

#[tokio::test]
async fn a_submodule_that_hangs_does_not_hold_up_other_repositories() {
    let bench = Bench::new(files! {});
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    bench.link_submodule("app", &format!("http://{}/a.git", silent.local_addr().unwrap()), &"1".repeat(40));
    let other = bench.server.create("other").unwrap();
    let revision = other.commit(files! {"app/a.yaml" => config_map("other")}).unwrap();
    let other = bench.request_to(Repository { url: other.url, ..Repository::default() }, json!({}));
    let request = bench.request(json!({}));
    let stuck = futures::future::select_all((0..100).map(|_| Box::pin(bench.send(request.clone()))));
    let meanwhile = async {
        let _held = silent.accept().await.unwrap();
        bench.send(RenderRequest { revision, ..other }).await.unwrap()
    };
    tokio::select! {
        _ = stuck => panic!("the other repository was held up"),
        answer = meanwhile => assert_eq!(answer.names(), "other"),
    }
}

#[tokio::test]
async fn submodules_can_be_turned_off() {
    let mut bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    bench.link_submodule("app/module", "../absent.git", &"1".repeat(40));
    let mut settings = Settings::default();
    settings.git.submodules = false;
    bench.renderer = Renderer::new(bench.folder.path(), settings, Cache::new(0, None)).unwrap();
    assert_eq!(bench.render(json!({"directory": {"recurse": true}})).await.names(), "a");
}

#[tokio::test]
async fn credentials_serve_submodules_on_the_same_server_only() {
    let (bench, elsewhere) = (Bench::new(files! {}), GitServer::start().unwrap());
    for (path, server) in [("near", &bench.server), ("far", &elsewhere)] {
        let repo = server.create(path).unwrap();
        bench.link_submodule(path, &repo.url, &repo.commit(files! {"a.yaml" => config_map(path)}).unwrap());
        server.require_password("robot", "word");
    }
    let request = |path| bench.request_to(login(bench.repository(), "word"), json!({"path": path}));
    assert_eq!(bench.send(request("near")).await.unwrap().names(), "near");
    bench.assert_refused(request("far"), &["no credentials"]).await;

    // A public repository that names the same commit does not get it from the mirror or the cache.
    let public = GitServer::start().unwrap();
    let copy = public.create("copy").unwrap();
    copy.git(&["pull", bench.repo.folder.to_str().unwrap()]).unwrap();
    let stranger = Repository { url: copy.url, ..Repository::default() };
    bench.assert_refused(bench.request_to(stranger, json!({"path": "near"})), &["no credentials"]).await;
}
