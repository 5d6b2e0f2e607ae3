use argosy_proto::repo::{Capabilities, RefSource};

use super::*;

fn echo() -> Bench {
    let values = files! {
        "app/values.yaml" => json!({"a": "chart", "b": "chart"}),
        "app/one.yaml" => "a: one\nb: one\n",
        "app/with,comma.yaml" => "a: comma",
        "two.yaml" => "a: two",
        "env/z.yaml" => "a: z\nb: z",
        "env/deep/a.yaml" => "a: deep",
    };
    Bench::new([chart("app", "toJson .Values"), values].concat())
}

fn values(answer: &Answer) -> Value {
    serde_json::from_str(&output(answer)).unwrap()
}

#[tokio::test]
async fn values_have_argo_cds_precedence_and_escaping() {
    let bench = echo();
    let set = |name: &str, value: &str| json!({"name": name, "value": value});
    for (helm, expected) in [
        (json!({"valueFiles": ["one.yaml", "../two.yaml", "one.yaml"]}), json!({"a": "two", "b": "one"})),
        (
            json!({"valueFiles": ["/two.yaml", "no.yaml"], "ignoreMissingValueFiles": true}),
            json!({"a": "two", "b": "chart"}),
        ),
        (json!({"valueFiles": ["with,comma.yaml"]}), json!({"a": "comma", "b": "chart"})),
        (json!({"valueFiles": ["/env/**/*.yaml"]}), json!({"a": "deep", "b": "z"})),
        (json!({"valueFiles": ["/env/**/*.yaml", "/env/z.yaml"]}), json!({"a": "z", "b": "z"})),
        (
            json!({"valueFiles": ["one.yaml"], "values": "a: inline\nb: inline", "parameters": [set("a", "set")]}),
            json!({"a": "set", "b": "inline"}),
        ),
        (json!({"values": "b: lost", "valuesObject": {"a": null, "c": "yes"}}), json!({"b": "chart", "c": "yes"})),
        (
            json!({"parameters": [set("a", "7"), {"name": "b", "value": "7", "forceString": true}, set("c", "{p,q}")]}),
            json!({"a": 7, "b": "7", "c": ["p", "q"]}),
        ),
        (
            json!({"parameters": [set("a", "x,\\,y$$z"), set("b", "$ARGOCD_APP_NAME"), set("c", "--help; $(id)")]}),
            json!({"a": "x,,y$z", "b": "shop", "c": "--help; $(id)"}),
        ),
        (json!({"fileParameters": [{"name": "a", "path": "/two.yaml"}]}), json!({"a": "a: two", "b": "chart"})),
    ] {
        assert_eq!(values(&bench.render(json!({"helm": helm})).await), expected, "{helm}");
    }
}

#[tokio::test]
async fn files_outside_the_repository_are_refused() {
    let bench = echo();
    for (helm, words) in [
        (json!({"valueFiles": ["absent.yaml"]}), "absent.yaml does not exist"),
        (json!({"valueFiles": ["absent/*.yaml"]}), "matched no files"),
        (json!({"valueFiles": ["../../a.yaml"], "ignoreMissingValueFiles": true}), "outside the repository"),
        (json!({"valueFiles": ["file:///a.yaml"]}), "scheme 'file' is not allowed"),
        (json!({"valueFiles": ["$typo/two.yaml"]}), "no source has the ref"),
        (json!({"fileParameters": [{"name": "a=../two.yaml,b", "path": "one.yaml"}]}), "not a file parameter's name"),
        (json!({"values": "a: ["}), "spec.source.helm.values"),
    ] {
        bench.assert_refused(bench.request(json!({"helm": helm})), &[words]).await;
    }
    bench.commit(files! {"app/files/a" => link("../../../a")});
    bench.assert_refused(bench.request(json!({})), &["app/files/a", "outside the repository"]).await;
}

#[tokio::test]
async fn values_come_from_other_sources_and_override_files() {
    let bench = echo();
    let set = |value| json!({"helm": {"parameters": [{"name": "b", "value": value}]}});
    bench.commit(files! {"app/.argocd-source.yaml" => set("all"), "app/.argocd-source-shop.yaml" => set("own")});
    let other = bench.server.create("values").unwrap();
    let revision = other.commit(files! {"work.yaml" => "a: lent"}).unwrap();
    let repository = Some(Repository { url: other.url, ..Repository::default() });
    let mut request = bench.request(json!({"helm": {"valueFiles": ["$config/$ARGOCD_APP_NAMESPACE.yaml"]}}));
    request.refs = vec![RefSource { name: "config".into(), repository, revision }];
    assert_eq!(values(&bench.send(request.clone()).await.unwrap()), json!({"a": "lent", "b": "own"}));
    request.application = Some(application("other"));
    assert_eq!(values(&bench.send(request).await.unwrap()), json!({"a": "lent", "b": "all"}));
}

#[tokio::test]
async fn the_release_and_its_switches_reach_helm() {
    let mut test = config_map("test");
    test["metadata"]["annotations"] = json!({"helm.sh/hook": "test"});
    let extra = files! {"app/crds/a.yaml" => config_map("crd"), "app/templates/test.yaml" => test};
    let bench = Bench::new([chart("app", ".Release.Namespace"), extra].concat());
    let plain = bench.render(json!({})).await;
    assert_eq!((&*plain.names(), &plain.objects()[1]["data"]["out"]), ("crd shop-app test", &json!("work")));

    bench.commit(files! {"app/values.schema.json" => json!({"required": ["absent"]})});
    bench.assert_refused(bench.request(json!({})), &["helm template", "absent"]).await;
    let helm = json!({"releaseName": "own", "namespace": "there", "skipCrds": true, "skipTests": true, "skipSchemaValidation": true});
    let switched = bench.render(json!({"helm": helm})).await;
    assert_eq!((&*switched.names(), &*output(&switched)), ("own-app", "there"));
}

#[tokio::test]
async fn capabilities_are_asked_for_only_if_the_chart_reads_them() {
    let bench = Bench::new(
        [chart("app", ".Capabilities.KubeVersion.Version"), chart("apis", r#".Capabilities.APIVersions.Has "lab/v1""#)]
            .concat(),
    );
    assert!(matches!(bench.parts(bench.request(json!({}))).await[..], [Part::CapabilitiesNeeded(_)]));
    assert_eq!(output(&bench.render(json!({"helm": {"kubeVersion": "1.29.3"}})).await), "v1.29.3");
    let on = async |path: &str, api: &str| {
        let capabilities = Some(Capabilities { kube_version: "v1.31.2-eks-1".into(), api_versions: vec![api.into()] });
        bench.send(RenderRequest { capabilities, ..bench.request(json!({"path": path})) }).await.unwrap()
    };
    let version = on("app", "lab/v1").await;
    assert_eq!(output(&version), "v1.31.2");
    assert!(version.is_same_render(&on("app", "lab/v2").await));
    assert_eq!([output(&on("apis", "lab/v1").await), output(&on("apis", "lab/v2").await)], ["true", "false"]);
}

#[tokio::test]
async fn dependencies_are_vendored_or_local() {
    let depends = |name: &str, repository: &str| {
        let dependencies = json!([{"name": name, "version": "1.0.0", "repository": repository}]);
        files! {"app/Chart.yaml" => json!({"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": dependencies})}
    };
    let bench = Bench::new([chart("local", "1"), depends("local", "file://../local")].concat());
    assert_eq!(output(&bench.render(json!({})).await), "1");
    bench.commit(chart("local", "2"));
    assert_eq!(output(&bench.render(json!({})).await), "2");

    bench.commit(
        files! {"app/Chart.lock" => json!({"dependencies": [{"name": "local", "repository": "file:///local"}]})},
    );
    assert_eq!(output(&bench.render(json!({})).await), "2", "a lock names no folder");
    bench.commit([files! {"app/Chart.lock" => Content::Deleted}, depends("local", "file://../../local")].concat());
    bench.assert_refused(bench.request(json!({})), &["outside the repository"]).await;
    bench.commit(depends("local", "@absent"));

    let mut package = tokio::process::Command::new("helm");
    package.args(["package", "local", "--destination=app/charts"]).current_dir(&bench.repo.folder);
    assert!(package.output().await.unwrap().status.success());
    bench.commit(files! {});
    assert_eq!(output(&bench.render(json!({})).await), "2");
    bench.commit([files! {"app/charts" => Content::Deleted}, chart("app/charts/local", "3")].concat());
    assert_eq!(output(&bench.render(json!({})).await), "3");
}

#[tokio::test]
async fn a_bad_object_is_traced_to_its_template() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b, annotations: {port: {{ 80 }}}}";
    let bench = Bench::new([chart("app", "1"), files! {"app/templates/b.yaml" => template}].concat());
    bench.assert_refused(bench.request(json!({})), &["templates/b.yaml"]).await;
    bench.commit(files! {"app/templates/b.yaml" => template.replace("annotations", "labels")});
    bench.assert_refused(bench.request(json!({})), &["app/templates/b.yaml", "ConfigMap b", "\"port\""]).await;
}

#[tokio::test]
async fn a_schema_cannot_refer_to_the_disk() {
    let bench = Bench::new(chart("app", "1"));
    let outside = bench.folder.path().join("outside.json");
    std::fs::write(&outside, "{}").unwrap();
    let schema = json!({"$ref": format!("file://{}", outside.display())}).to_string();
    bench.commit(files! {"any" => schema, "app/values.schema.json" => link("../any")});
    bench.assert_refused(bench.request(json!({})), &["values.schema.json", "outside the repository"]).await;
    assert_eq!(output(&bench.render(json!({"helm": {"skipSchemaValidation": true}})).await), "1");
}

#[tokio::test]
async fn a_requirement_inherits_no_repository_from_the_chart_file() {
    let bench = Bench::new(chart("app", "1"));
    let outside = bench.folder.path().join("outside");
    std::fs::create_dir(&outside).unwrap();
    std::fs::write(outside.join("Chart.yaml"), "{apiVersion: v2, name: outside, version: 1.0.0}").unwrap();
    let dependency =
        json!({"name": "outside", "version": "1.0.0", "repository": format!("file://{}", outside.display())});
    bench.commit(files! {
        "app/Chart.yaml" => json!({"apiVersion": "v1", "name": "app", "version": "1.0.0", "dependencies": [dependency]}),
        "app/requirements.yaml" => json!({"dependencies": [{"name": "outside", "version": "1.0.0"}]}),
    });
    bench.assert_refused(bench.request(json!({})), &["helm dependency", "outside"]).await;
}
