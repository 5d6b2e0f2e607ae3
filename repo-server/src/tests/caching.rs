use super::*;

pub(super) fn monorepo() -> Files {
    let files = files! {
        "base/kustomization.yaml" => json!({"resources": ["a.yaml"]}),
        "base/a.yaml" => config_map("base"),
        "app/kustomization.yaml" => json!({
            "resources": ["../linked", "own.yaml"],
            "configMapGenerator": [{"name": "made", "files": ["key=text"]}],
        }),
        "app/own.yaml" => config_map("own"),
        "app/text" => "text",
        "linked" => link("base"),
        "other/kustomization.yaml" => json!({"resources": ["a.yaml"]}),
        "other/a.yaml" => config_map("other"),
        "plain/a.yaml" => link("../base/a.yaml"),
        "chart/text" => link("../app/text"),
    };
    [files, chart("chart", r#"list .Values (.Files.Get "text") | toJson"#)].concat()
}

pub(super) fn sources() -> [Value; 3] {
    [
        json!({"path": "app"}),
        json!({"path": "plain", "directory": {"recurse": true}}),
        json!({"path": "chart", "helm": {"valueFiles": ["/optional.yaml"], "ignoreMissingValueFiles": true}}),
    ]
}

#[tokio::test]
async fn a_commit_renders_only_what_it_touches() {
    let bench = Bench::new(monorepo());
    let render_all = async || futures::future::join_all(sources().map(|source| bench.render(source))).await;
    let mut before = render_all().await;
    for (files, touched) in [
        (files! {"README.md" => "new", "app/README.md" => "new", "plain/README.md" => "new"}, [false, false, false]),
        (files! {"app/own.yaml" => config_map("new")}, [true, false, false]),
        (files! {"base/a.yaml" => config_map("newer")}, [true, true, false]),
        (files! {"optional.yaml" => "a: 1"}, [false, false, true]),
    ] {
        bench.commit(files);
        let after = render_all().await;
        assert_eq!(before.iter().zip(&after).map(|(old, new)| !old.is_same_render(new)).collect::<Vec<_>>(), touched);
        before = after;
    }
}

#[tokio::test]
async fn applications_share_a_render_unless_it_is_random() {
    let bench = Bench::new([chart("app", "1"), chart("random", "randAlphaNum 20")].concat());
    let render = async |path: &str, name: &str, hard_refresh: bool| {
        let request = bench.request(json!({"path": path, "helm": {"releaseName": "shop"}}));
        bench.send(RenderRequest { application: Some(application(name)), hard_refresh, ..request }).await.unwrap()
    };
    assert!(render("app", "one", false).await.is_same_render(&render("app", "two", false).await));
    let drawn = render("random", "one", false).await;
    assert_ne!(drawn, render("random", "two", false).await);
    assert_eq!(drawn, render("random", "one", false).await);
    assert_ne!(drawn, render("random", "one", true).await);
}

#[tokio::test]
async fn manifests_that_the_caller_has_are_not_sent() {
    let bench = Bench::new(monorepo());
    let request = bench.request(json!({}));
    let [Part::Summary(summary), Part::Chunk(lines)] = &bench.parts(request.clone()).await[..] else { panic!() };
    assert_eq!((&summary.digest[..], &*summary.source_type), (&blake3::hash(lines).as_bytes()[..], "Kustomize"));
    let again = bench.parts(RenderRequest { known_digest: summary.digest.clone(), ..request }).await;
    assert!(again == [Part::Summary(summary.clone())]);
}

pub(super) fn random_edit(random: &mut fastrand::Rng) -> Files {
    let n = random.u8(..3);
    let or_delete = |content: Content| if n == 0 { Content::Deleted } else { content };
    match random.u8(..15) {
        0 => files! {"base/a.yaml" => config_map(&format!("base-{n}"))},
        1 => files! {"other/a.yaml" => config_map(&format!("other-{n}"))},
        2 => files! {"linked" => link(if n == 0 { "base" } else { "other" })},
        3 => files! {"app/text" => n.to_string()},
        4 => files! {"optional.yaml" => or_delete(json!({"n": n}).into())},
        5 => files! {"plain/deep/b.yaml" => or_delete(config_map(&format!("deep-{n}")).into())},
        6 => {
            files! {"app/.argocd-source.yaml" => or_delete(json!({"kustomize": {"namePrefix": format!("p{n}-")}}).into())}
        }
        7 => files! {"chart/.helmignore" => ["", "text", "other"][usize::from(n)]},
        8 => files! {"base/kustomization.yaml" => json!({"resources": ["a.yaml"], "nameSuffix": n.to_string()})},
        9 => files! {"chart/values.yaml" => or_delete(json!({"n": -1, "default": n}).into())},
        10 => files! {"chart/templates/b.yaml" => or_delete(config_map(&format!("b-{n}")).into())},
        11 => files! {"chart/text" => link(["../app/text", "../base/a.yaml", "../linked/a.yaml"][usize::from(n)])},
        12 => files! {"chart/charts/sub/Chart.yaml" => json!({"apiVersion": "v2", "name": "sub", "version": "1.0.0"}),
        "chart/charts/sub/values.yaml" => or_delete(json!({"sub": n}).into())},
        13 => {
            files! {"other/kustomization.yaml" => json!({"resources": ["a.yaml"], "patches": [{"path": "patch.yaml", "target": {"kind": "ConfigMap"}}]}),
            "other/patch.yaml" => or_delete(format!("- {{op: add, path: /data, value: {{n: '{n}'}}}}").into())}
        }
        _ => files! {"app/own.yaml" => if n == 0 { "kind: [".into() } else { Content::from(config_map("own")) }},
    }
}

/// The fresh side runs the tools in the real work tree, so it shares neither the trace nor the checkout.
#[tokio::test]
async fn after_random_edits_the_cached_answer_equals_a_fresh_render() {
    let bench = Bench::new(monorepo());
    let tool = async |command: &str| {
        let run = tokio::process::Command::new("sh").args(["-c", command]).current_dir(&bench.repo.folder).output();
        let output = run.await.unwrap();
        output.status.success().then(|| crate::manifests::from_output("", &output.stdout, usize::MAX).unwrap().lines)
    };
    let fresh = [
        r#"p=$(grep -so 'p[0-9]-' app/.argocd-source.yaml); (cd app && kustomize edit set nameprefix -- "$p") &&
            kustomize build app; status=$?; git checkout -q app; exit $status"#,
        "for file in $(find plain -name '*.yaml' | sort); do echo ---; cat $file; done",
        "helm template shop chart $(test -f optional.yaml && echo --values=optional.yaml)",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for step in 0..40 {
        for _ in 0..random.u8(1..3) {
            bench.commit(random_edit(&mut random));
        }
        for (source, command) in sources().into_iter().zip(fresh) {
            let cached = bench.send(bench.request(source.clone())).await.ok().map(|answer| answer.0);
            assert_eq!(cached, tool(command).await, "step {step}, {source}");
        }
    }
}
