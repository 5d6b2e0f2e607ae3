use super::*;

#[tokio::test]
async fn chooses_files_as_argo_cd_does() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("b"), {"kind": "List", "items": null}]});
    let bench = Bench::new(files! {
        "app/a.yaml" => config_map("a"),
        "app/b.yml" => list,
        "app/c.json" => config_map("c"),
        "app/deep/d.yaml" => config_map("d"),
        "app/e.yaml" => link("../linked/e"),
        "app/dangling.yaml" => link("absent"),
        "app/notes.txt" => "kind: [",
        "app/package.json" => json!({"name": "tool"}),
        "app/values.yaml" => "replicas: 2",
        "app/template.yaml" => "# +argocd:skip-file-rendering\nkind: {{ x }}",
        "linked" => link("shared"),
        "shared/e" => config_map("e"),
    });
    for (directory, expected) in [
        (json!({}), "a b c e"),
        (json!({"recurse": true}), "a b c d e"),
        (json!({"recurse": true, "include": "*.yaml"}), "a d e"),
        (json!({"recurse": true, "exclude": "{b.yml,deep/*}"}), "a c e"),
    ] {
        assert_eq!(bench.render(json!({"directory": directory})).await.names(), expected, "{directory}");
    }
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_fault() {
    let head = "apiVersion: v1\nkind: Secret\n";
    let cases: [(&str, Content, &[&str]); 9] = [
        ("a.yaml", format!("{head}metadata: [open").into(), &["line"]),
        ("a.yaml", format!("{head}metadata: {{name: a, labels: {{cost: 4711}}}}").into(), &["Secret a", "\"cost\""]),
        ("a.yaml", format!("{head}metadata: {{name: a}}\n---\nother: 1").into(), &["line 5", "no kind"]),
        ("a.yaml", "apiVersion: v1\nmetadata: {name: a}".into(), &["no kind"]),
        ("a.yaml", head.into(), &["metadata.name"]),
        ("a.json", "{\"kind\": ".into(), &["line"]),
        ("a.yaml", "version https://git-lfs.github.com/spec/v1\n".into(), &["LFS"]),
        ("a.yaml", link("../../outside.yaml"), &["outside the repository"]),
        ("a.yaml", link("a.yaml"), &["too many levels"]),
    ];
    let files = cases.iter().enumerate().map(|(n, (name, content, _))| (format!("{n}/{name}"), content.clone()));
    let bench = Bench::new(files.collect());
    for (n, (name, _, words)) in cases.iter().enumerate() {
        let file = format!("{n}/{name}");
        bench.assert_refused(bench.request(json!({"path": n.to_string()})), &[words, &[&*file][..]].concat()).await;
    }
}

#[tokio::test]
async fn a_source_that_cannot_be_rendered_is_refused() {
    let bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    for (source, words) in [
        (json!({"path": "absent"}), "absent: app path does not exist"),
        (json!({"path": "app/a.yaml"}), "not a directory"),
        (json!({"path": "app/../.."}), "outside the repository"),
        (json!({"path": "/app"}), "outside the repository"),
        (json!({"plugin": {}}), "plugin"),
        (json!({"helm": {"novel": true}}), "helm.novel"),
        (json!({"kustomize": {"version": "v4"}}), "kustomize.path.v4"),
        (json!({"helm": {"skipCrds": true}, "directory": {"recurse": true}}), "Helm,Directory"),
    ] {
        bench.assert_refused(bench.request(source), &[words]).await;
    }
}
