use std::time::Duration;

use argosy_proto::repo::Capabilities;

use super::*;

/// A command that makes a ConfigMap whose output is what a shell makes of `words`.
fn generate(words: &str) -> Value {
    let head = "apiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: a}\\ndata:\\n  out: |-\\n    %s\\n";
    json!({"command": ["sh", "-c"], "args": [format!("printf '{head}' \"{words}\"")]})
}

fn load(specs: &[(&str, Value)]) -> anyhow::Result<Settings> {
    let folder = tempfile::tempdir().unwrap();
    for (name, spec) in specs {
        let plugin = json!({"kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec});
        std::fs::create_dir(folder.path().join(name)).unwrap();
        std::fs::write(folder.path().join(name).join("plugin.yaml"), plugin.to_string()).unwrap();
    }
    Ok(Settings { plugins: crate::plugins::load(folder.path())?, ..Settings::default() })
}

pub(super) fn request(bench: &Bench, source: Value) -> RenderRequest {
    let capabilities =
        Capabilities { kube_version: "v1.34.1+k3s".into(), api_versions: vec!["v1".into(), "a/v1".into()] };
    RenderRequest { capabilities: Some(capabilities), ..bench.request(source) }
}

#[tokio::test]
async fn a_plugin_gets_the_commit_and_its_environment_and_nothing_else() {
    let words = "$(cat made) $ARGOCD_ENV_PATH $KUBE_API_VERSIONS $PARAM_A_B $PARAM_MAP_X_Y $PARAM_LIST_1 \
        ${#ARGOCD_APP_PARAMETERS} $CARGO_PKG_NAME$CARGO_MANIFEST_DIR";
    let spec = json!({"version": "v1", "init": {"command": ["cp", "../input", "made"]}, "generate": generate(words)});
    let settings = Settings { plugin_variables: vec!["CARGO_PKG_NAME".into()], ..load(&[("echo", spec)]).unwrap() };
    let bench = Bench::with_settings(files! {"app/a" => ""}, settings);
    let parameters = json!([{"name": "a-b", "string": "$(id)"}, {"name": "map", "map": {"x.y": "m"}}, {"name": "list", "array": ["0", "l"]}]);
    let plugin = json!({"name": "echo-v1", "env": [{"name": "PATH", "value": "$ARGOCD_APP_NAME@$KUBE_VERSION"}], "parameters": parameters});
    for input in ["one", "two"] {
        bench.commit(files! {"input" => input});
        let answer = bench.send(request(&bench, json!({"plugin": plugin}))).await.unwrap();
        let length = parameters.to_string().len();
        assert_eq!(output(&answer), format!("{input} shop@1.34.1 v1,a/v1 $(id) m l {length} argosy-repo-server"));
    }
}

#[tokio::test]
async fn discovery_comes_before_the_built_in_tools() {
    let plugin = |name, discover| (name, json!({"discover": discover, "generate": generate(name)}));
    let settings = load(&[
        plugin("command", json!({"find": {"command": ["grep", "-rl"], "args": ["magic", "."]}})),
        plugin("file", json!({"fileName": "./s*.txt"})),
        plugin("glob", json!({"find": {"glob": "**/deep.txt"}})),
        plugin("glob-first", json!({"fileName": "deep.txt"})),
        plugin("named", json!({})),
    ]);
    let marks = files! {"a/x" => "magic", "b[1]/some.txt" => "", "c/d/e/deep.txt" => ""};
    let bench =
        Bench::with_settings([marks, chart("c", "\"helm\""), chart("d", "\"helm\"")].concat(), settings.unwrap());
    for (source, expected) in [
        (json!({"path": "a"}), "command"),
        (json!({"path": "b[1]", "plugin": {}}), "file"),
        (json!({"path": "c"}), "glob"),
        (json!({"path": "c/d/e"}), "glob-first"),
        (json!({"path": "c", "helm": {"releaseName": "own"}}), "helm"),
        (json!({"path": "d"}), "helm"),
        (json!({"path": "a", "plugin": {"name": "named"}}), "named"),
    ] {
        assert_eq!(output(&bench.send(request(&bench, source.clone())).await.unwrap()), expected, "{source}");
    }
    for (name, words) in [("", "no plugin's discovery"), ("file", "do not match"), ("absent", "no plugin \"absent\"")] {
        bench.assert_refused(request(&bench, json!({"path": "d", "plugin": {"name": name}})), &[words]).await;
    }
}

#[tokio::test]
async fn a_plugin_that_fails_or_hangs_gives_no_manifests() {
    let shell = |script: &str| json!({"command": ["sh", "-c", script]});
    let settings = load(&[
        ("fails", json!({"init": shell("echo bad $ARGOCD_ENV_TOKEN >&2; exit 1"), "generate": generate("")})),
        ("babbles", json!({"generate": shell("echo Fetching")})),
        ("clones", json!({"generate": generate(""), "provideGitCreds": true})),
    ]);
    let bench = Bench::with_settings(files! {"app/a.yaml" => config_map("a")}, settings.unwrap());
    for (name, words) in [
        ("fails", "the plugin fails: init failed: bad ***"),
        ("babbles", "not a manifest"),
        ("clones", "provideGitCreds"),
    ] {
        let plugin = json!({"name": name, "env": [{"name": "TOKEN", "value": "hunter2"}]});
        bench.assert_refused(request(&bench, json!({"plugin": plugin})), &[words]).await;
    }
    // Taken for a no, this would render the folder as plain manifests.
    let mut settings =
        load(&[("hangs", json!({"discover": {"find": shell("sleep 600")}, "generate": generate("")}))]).unwrap();
    settings.limits.time = Duration::from_millis(200);
    let bench = Bench::with_settings(files! {"app/a.yaml" => config_map("a")}, settings);
    bench.assert_refused(request(&bench, json!({})), &["discover did not finish"]).await;
}

#[test]
fn a_bad_configuration_is_named() {
    for (spec, words) in
        [(json!({}), "generate.command"), (json!({"generate": generate(""), "discovery": {}}), "discovery")]
    {
        let message = format!("{:#}", load(&[("bad", spec)]).err().unwrap());
        assert!(message.contains("bad/plugin.yaml") && message.contains(words), "{message}");
    }
}
