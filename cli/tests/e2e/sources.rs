//! Revisions and tools, from a repository all the way into a cluster.

use argosy_testbed::Registry;

use crate::world::*;

#[test]
fn branches_move_while_tags_and_commits_stay() {
    let w = World::new();
    let folders = ["head", "branch", "tag", "commit"];
    let all = |value| folders.map(|name| (format!("{name}/a.yaml"), config_map(name, value).into())).into();
    let first = w.commit(all("first"));
    w.repo.git(&["tag", "--annotate", "--message=Release", "v1"]).unwrap();
    let branch = w.repo.branch("release").unwrap();
    w.start();
    let apps = folders.iter().zip(["HEAD", "release", "v1", &first]);
    let apps: Vec<_> =
        apps.map(|(name, at)| w.auto_app_with(name, json!({"source": {"targetRevision": at}}))).collect();
    apps.iter().for_each(|app| drop(app.until_synced_to(&first)));

    let (on_main, on_branch) = (w.commit(all("main")), branch.commit(all("release")).unwrap());
    let expected = [(&on_main, "main"), (&on_branch, "release"), (&first, "first"), (&first, "first")];
    for ((app, name), (revision, value)) in apps.iter().zip(folders).zip(expected) {
        app.until_synced_to(revision);
        assert_eq!(w.work.live(&config_map(name, ""))["data"]["key"], value);
    }
    w.assert_settled();
}

#[test]
fn helm_knows_the_destination_and_kustomize_replaces_what_it_generates() {
    let w = World::new();
    let template = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  namespace: {{ .Release.Namespace }}
  colour: {{ .Values.colour }}
  version: {{ .Capabilities.KubeVersion.Version }}
  projects: {{ .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/AppProject" | quote }}
"#;
    let generator =
        |value: &str| json!({"configMapGenerator": [{"name": "generated", "literals": [format!("key={value}")]}]});
    let first = w.commit(files! {
        "chart/Chart.yaml" => json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}),
        "chart/values.yaml" => "colour: grey",
        "chart/production.yaml" => "colour: blue",
        "chart/templates/facts.yaml" => template,
        "base/kustomization.yaml" => generator("one"),
        "overlay/kustomization.yaml" => json!({"resources": ["../base", "a.yaml"], "namePrefix": "live-"}),
        "overlay/a.yaml" => service("a"),
    });
    w.start();
    let helm = json!({"releaseName": "facts", "valueFiles": ["production.yaml"]});
    let (chart, overlay) = (w.auto_app_with("chart", json!({"source": {"helm": helm}})), w.auto_app("overlay"));

    assert_eq!(chart.until_clean_at(&first)["sourceType"], "Helm");
    let server: Value = serde_json::from_str(&w.cluster.kubectl(&["get", "--raw=/version"]).unwrap()).unwrap();
    let facts = w.work.live(&config_map("facts", ""))["data"].take();
    assert_covers(&facts, json!({"namespace": w.work.name, "colour": "blue", "projects": "true"}));
    assert!(server["gitVersion"].as_str().unwrap().starts_with(facts["version"].as_str().unwrap()), "{facts} {server}");

    assert_eq!(overlay.until_clean_at(&first)["sourceType"], "Kustomize");
    let second = w.commit(files! {"base/kustomization.yaml" => generator("two")});
    overlay.until_clean_at(&second);
    let mut generated = w.cluster.list("v1", "ConfigMap", Some(&w.work.name)).unwrap();
    generated.retain(|map| map["metadata"]["name"].as_str().unwrap().starts_with("live-generated-"));
    assert_covers(&generated.into(), json!([{"data": {"key": "two"}}]));
    chart.until_clean_at(&second);
    w.assert_settled();
}

#[test]
fn either_repo_server_takes_over_from_the_other() {
    let w = World::new();
    w.fleet.add_repo_server(&[]).unwrap();
    let commit = |value: &str| w.commit(files! {"web/a.yaml" => config_map("a", value)});
    let first = commit("first");
    w.start();
    let app = w.auto_app("web");
    app.until_synced_to(&first);
    for replica in w.fleet.repo_servers() {
        replica.kill();
        app.until_clean_at(&commit(&replica.name()));
        replica.restart().unwrap();
        replica.wait_ready().unwrap();
    }
    w.assert_settled();
}

#[test]
fn a_private_registry_serves_a_range_and_the_dependencies_that_a_project_permits() {
    let (w, registry) = (World::new(), Registry::start().unwrap());
    let url = format!("{}/charts", registry.port);
    let dependencies = json!([{"name": "shop", "version": "1.0.0", "repository": format!("oci://{url}")}]);
    let publish = |version: &str| {
        let commit = w.commit(files! {
            "shop/Chart.yaml" => json!({"apiVersion": "v2", "name": "shop", "version": version}),
            "shop/templates/a.yaml" => config_map("{{ .Release.Name }}", "v{{ .Chart.Version }}"),
            "umbrella/Chart.yaml" => json!({"apiVersion": "v2", "name": "a", "version": "1.0.0", "dependencies": dependencies}),
        });
        registry.push_chart(&w.repo.folder.join("shop")).unwrap();
        commit
    };
    publish("1.0.0");
    let login = json!({"url": url, "username": Registry::USER, "password": Registry::PASSWORD});
    w.argo_secret("repository", "charts", login.with(json!({"enableOCI": "true", "insecureOCIForceHttp": "true"})));
    w.project("narrow", json!({"sourceRepos": [w.repo.url]}));
    w.start();
    let source = json!({"repoURL": url, "chart": "shop", "targetRevision": "1.x", "helm": {"releaseName": "direct"}});
    let direct = w.auto_app_with("shop", json!({"source": source}));
    direct.until_synced_to("1.0.0");
    let commit = publish("1.1.0");
    direct.until_synced_to("1.1.0");
    w.work.until_matches(&config_map("direct", "v1.1.0"));

    let source = json!({"helm": {"releaseName": "below"}});
    let umbrella = w.auto_app_with("umbrella", json!({"project": "narrow", "source": source}));
    umbrella.until_unknown("ComparisonError", &["401", "the project permits"]);
    w.project("narrow", json!({"sourceRepos": [w.repo.url, url]}));
    umbrella.until_synced_to(&commit);
    w.work.until_matches(&config_map("below", "v1.0.0"));
    w.assert_settled();
}
