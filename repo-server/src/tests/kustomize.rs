use super::*;

#[tokio::test]
async fn every_field_is_applied() {
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"spec": {"containers": [{"name": "web", "image": "web:1"}]}},
    }});
    let bench = Bench::new(files! {
        "app/kustomization.yaml" => json!({"resources": ["web.yaml"], "commonAnnotations": {"app": "old"}}),
        "app/web.yaml" => web,
        "extra/kustomization.yaml" => "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]",
        "extra/a.yaml" => config_map("a"),
    });
    let kustomize = json!({
        "namePrefix": "x-", "nameSuffix": "-y", "namespace": "there",
        "images": ["web=other:$ARGOCD_APP_REVISION_SHORT"], "replicas": [{"name": "web", "count": "3"}],
        "components": ["../extra", "../absent"], "ignoreMissingComponents": true,
        "commonLabels": {"team": "$ARGOCD_APP_PROJECT_NAME"}, "labelWithoutSelector": true, "labelIncludeTemplates": true,
        "commonAnnotations": {"app": "${ARGOCD_APP_NAME}"}, "commonAnnotationsEnvsubst": true, "forceCommonAnnotations": true,
        "patches": [{"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/minReadySeconds, value: 5}"}],
    });
    let answer = bench.render(json!({"kustomize": kustomize})).await;
    assert_eq!(answer.names(), "x-a-y x-web-y");
    let stamps = json!({"labels": {"team": "default"}, "annotations": {"app": "shop"}});
    let image = format!("other:{}", &bench.git("rev-parse HEAD")[..7]);
    let web = &answer.objects()[1];
    assert_eq!(web["metadata"]["namespace"], "there");
    assert_eq!(
        web["spec"],
        json!({"replicas": 3, "minReadySeconds": 5, "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": stamps, "spec": {"containers": [{"name": "web", "image": image}]}}})
    );
    let clash = json!({"kustomize": {"commonAnnotations": {"app": "new"}}});
    bench.assert_refused(bench.request(clash), &["kustomize edit", "already"]).await;
}

#[tokio::test]
async fn nothing_is_read_from_outside_the_repository() {
    let cases = [
        (json!({"resources": ["../../base"]}), "outside the repository"),
        (json!({"Resources": ["/base"]}), "outside the repository"),
        (json!({"resources": [], "Resources": []}), "two spellings"),
        (json!({"resources": ["../escape"]}), "outside the repository"),
        (json!({"configMapGenerator": [{"name": "a", "files": ["key=../../a"]}]}), "outside the repository"),
        (
            json!({"generators": ["{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, envs: [../../a]}"]}),
            "outside the repository",
        ),
        (json!({"transformers": ["{kind: A, metadata: {}} #/../../../base"]}), "outside the repository"),
        (json!({"helmCharts": [{"name": "a", "releaseName": "--set-file=a=/a"}]}), "start with a dash"),
        (json!({"helmCharts": [{"name": "a", "additionalValuesFiles": ["a,/a"]}]}), "hold a comma"),
        (json!({"resources": ["absent.yaml"]}), "absent.yaml"),
    ];
    let files = cases.iter().enumerate().map(|(n, (file, _))| (format!("{n}/kustomization.yaml"), file.into()));
    let bench = Bench::new(files.chain(files! {"escape" => link("..")}).collect());
    for (n, (_, words)) in cases.iter().enumerate() {
        let request = bench.request(json!({"path": n.to_string()}));
        bench.assert_refused(with_options(request, "--load-restrictor LoadRestrictionsNone"), &[words]).await;
    }
}

#[tokio::test]
async fn build_options_reach_kustomize() {
    let own = files! {
        "app/kustomization.yaml" => json!({"resources": ["../a.yaml"], "helmCharts": [{"name": "local", "releaseName": "x"}]}),
        "app/charts/local/values.yaml" => "{}",
        "a.yaml" => config_map("a"),
    };
    let bench = Bench::new([own, chart("app/charts/local", ".Capabilities.KubeVersion.Minor")].concat());
    let request = bench.request(json!({"kustomize": {"kubeVersion": "1.29.0"}}));
    bench.assert_refused(request.clone(), &["kustomize build"]).await;
    let answer =
        bench.send(with_options(request, "--enable-helm --load-restrictor=LoadRestrictionsNone")).await.unwrap();
    assert_eq!((&*answer.names(), &answer.objects()[1]["data"]["out"]), ("a x-local", &json!("29")));
}

/// The transformer's configuration is itself built, so the trace cannot see the patch that it names.
#[tokio::test]
async fn a_file_that_the_trace_misses_is_found_in_the_whole_tree() {
    let patch = |value: &str| {
        let mut patch = config_map("a");
        patch["data"] = json!({"out": value});
        files! {"app/patch.yaml" => patch}
    };
    let files = files! {
        "app/kustomization.yaml" => json!({"resources": ["a.yaml"], "transformers": ["built"]}),
        "app/a.yaml" => config_map("a"),
        "app/built/kustomization.yaml" => json!({"resources": ["a.yaml"]}),
        "app/built/a.yaml" => "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: patch.yaml}",
        "unrelated" => link("/absent"),
    };
    let bench = Bench::new(files);
    for value in ["one", "two"] {
        bench.commit(patch(value));
        assert_eq!(output(&bench.render(json!({})).await), value);
    }

    let (before, footprint) = (bench.git("rev-parse HEAD"), bench.footprint(json!({})).await);
    bench.commit(patch("three"));
    assert!(bench.changes_since(&before).await.iter().any(|mark| footprint.contains(mark)));
}

#[tokio::test]
async fn a_named_version_has_its_own_program_and_options() {
    let bench = Bench::new(
        files! {"app/kustomization.yaml" => json!({"resources": ["../a.yaml"]}), "a.yaml" => config_map("a")},
    );
    let (program, link) = (bench.folder.path().join("kustomize-old"), "ln -s \"$(command -v kustomize)\" \"$0\"");
    assert!(std::process::Command::new("sh").args(["-c", link]).arg(&program).status().unwrap().success());
    let mut request = bench.request(json!({"kustomize": {"version": "old"}}));
    request.settings.insert("kustomize.path.old".into(), program.to_str().unwrap().into());
    bench.assert_refused(request.clone(), &["kustomize-old build"]).await;
    request.settings.insert("kustomize.buildOptions.old".into(), "--load-restrictor LoadRestrictionsNone".into());
    assert_eq!(bench.send(request).await.unwrap().names(), "a");
}

#[tokio::test]
async fn a_generator_that_the_trace_cannot_see_may_not_run_helm() {
    let bench = Bench::new(files! {
        "app/kustomization.yaml" => json!({"generators": ["built"]}),
        "app/built/kustomization.yaml" => json!({"resources": ["a.yaml"]}),
        "app/built/a.yaml" => "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}}",
    });
    bench.assert_refused(with_options(bench.request(json!({})), "--enable-helm"), &["among generators"]).await;
}

#[tokio::test]
async fn a_rare_line_break_hides_no_reference_in_a_comment() {
    let bench = Bench::new(files! {"app/kustomization.yaml" => "# a\u{2028}resources: [../../base]\nnamePrefix: a\n"});
    bench.assert_refused(bench.request(json!({})), &["app/kustomization.yaml", "U+2028"]).await;
}
