//! `argosy render`, which needs no cluster.

mod jsonnet;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use argosy_model::yaml;
use argosy_testbed::{GitServer, Repo, files};
use serde_json::{Value, json};

use crate::world::ARGOSY;

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"on": "yes", "mode": "0644"}})
}

fn render(spec: &Value, flags: &[&str]) -> Output {
    render_with(spec, flags, &[])
}

fn render_with(spec: &Value, flags: &[&str], variables: &[(&str, &str)]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"kind": "Application", "metadata": {"name": "shop"}, "spec": spec}).to_string()).unwrap();
    Command::new(ARGOSY).arg("render").arg(file.path()).args(flags).envs(variables.iter().copied()).output().unwrap()
}

fn printed(output: &Output) -> Vec<Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    yaml::documents(&output.stdout).unwrap().into_iter().map(|document| document.value).collect()
}

fn overlay(server: &GitServer) -> (Repo, Value) {
    let repo = server.create("config").unwrap();
    let kustomization = json!({"resources": ["a.yaml"], "namePrefix": "x-"});
    repo.commit(files! {"app/kustomization.yaml" => kustomization, "app/a.yaml" => config_map("a")}).unwrap();
    let spec = json!({"source": {"repoURL": repo.url, "path": "app"}});
    (repo, spec)
}

#[test]
fn prints_the_commit_or_the_working_tree() {
    let server = GitServer::start().unwrap();
    let (repo, spec) = overlay(&server);
    fs::write(repo.folder.join("app/a.yaml"), config_map("edited").to_string()).unwrap();
    assert_eq!(printed(&render(&spec, &[])), [config_map("x-a")]);
    assert_eq!(printed(&render(&spec, &["-o", "json"])), [json!([config_map("x-a")])]);
    assert_eq!(printed(&render(&spec, &["--repo", repo.folder.to_str().unwrap()])), [config_map("x-edited")]);
}

#[test]
fn renders_all_sources_with_their_refs() {
    let server = GitServer::start().unwrap();
    let (repo, spec) = overlay(&server);
    repo.commit(files! {
        "chart/Chart.yaml" => json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}),
        "chart/templates/a.yaml" => config_map("{{ .Values.name }}").to_string().replace(':', ": "),
    })
    .unwrap();
    let values = server.create("values").unwrap();
    values.commit(files! {"prod.yaml" => "name: lent", "unused.yaml" => config_map("unused")}).unwrap();
    let chart = json!({"repoURL": repo.url, "path": "chart", "helm": {"valueFiles": ["$values/prod.yaml"]}});
    let spec = json!({"sources": [chart, {"repoURL": values.url, "ref": "values"}, spec["source"]]});
    assert_eq!(printed(&render(&spec, &[])), [config_map("lent"), config_map("x-a")]);
}

#[test]
fn an_error_prints_no_manifests_and_exits_with_2() {
    let server = GitServer::start().unwrap();
    let (repo, spec) = overlay(&server);
    let output = render(&json!({"sources": [spec["source"], {"repoURL": repo.url, "path": "absent"}]}), &[]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("absent: app path does not exist"));
}

#[test]
fn an_allowed_scheme_is_left_to_helms_downloader_plugin() {
    let server = GitServer::start().unwrap();
    let repo = server.create("config").unwrap();
    let downloaders = json!([{"command": "read", "protocols": ["secrets"]}]);
    repo.commit(files! {
        "chart/Chart.yaml" => json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}),
        "chart/templates/a.yaml" => config_map("{{ .Values.name }}").to_string().replace(':', ": "),
        "sealed" => "name: KEY",
        "plugins/secrets/plugin.yaml" => json!({"name": "secrets", "version": "1.0.0", "downloaders": downloaders}),
        "plugins/secrets/read" => "#!/bin/sh\nsed s/KEY/$KEY$OTHER/ \"${4#secrets://}\"",
    })
    .unwrap();
    let plugins = repo.folder.join("plugins");
    fs::set_permissions(plugins.join("secrets/read"), fs::Permissions::from_mode(0o700)).unwrap();
    let helm = json!({"valueFiles": ["secrets://../sealed"]});
    let spec = json!({"source": {"repoURL": repo.url, "path": "chart", "helm": helm}});
    let variables = [("HELM_PLUGINS", plugins.to_str().unwrap()), ("KEY", "opened"), ("OTHER", "-leaked")];
    assert!(!render_with(&spec, &[], &variables).status.success());
    let flags = ["--setting=helm.valuesFileSchemes=https, secrets", "--plugin-env=KEY"];
    assert_eq!(printed(&render_with(&spec, &flags, &variables)), [config_map("opened")]);
}
