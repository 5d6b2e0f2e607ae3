//! Jsonnet is evaluated by the binary itself, so it is tested through that.

use argosy_testbed::Content;

use super::*;

const MAP: &str = "local map(name) = {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}};";

fn spec(repo: &Repo, path: &str, jsonnet: Value) -> Value {
    json!({"source": {"repoURL": repo.url, "path": path, "directory": {"jsonnet": jsonnet}}})
}

#[test]
fn variables_libraries_and_plain_files_come_together_in_order() {
    let server = GitServer::start().unwrap();
    let repo = server.create("config").unwrap();
    let names = "[std.extVar('app'), std.extVar('code'), import 'lib', importstr 'own', size + 1 + '']";
    repo.commit(files! {
        "app/a.jsonnet" => format!("\u{feff}{MAP}\r\nfunction(size) std.map(map, {names}) + [null]"),
        "app/b.yaml" => config_map("plain"),
        "app/c.jsonnet" => format!("{MAP} local unused = import '../../absent'; map('single')"),
        "app/d.jsonnet" => "# +argocd:skip-file-rendering\nerror 'skipped'",
        "app/e.libsonnet" => "error 'only imported'",
        "app/own" => "beside",
        "first/lib" => "'first'",
        "first/only" => "'from-code'",
        "last/lib" => "import 'deep/more'",
        "last/deep/more" => "'last'",
        "last/own" => "library",
    })
    .unwrap();
    let jsonnet = json!({
        "libs": ["first", "last"],
        "extVars": [{"name": "app", "value": "$ARGOCD_APP_NAME"}, {"name": "code", "value": "import 'only'", "code": true}],
        "tlas": [{"name": "size", "value": "2", "code": true}],
    });
    let names = |flags: &[&str]| {
        let objects = printed(&render(&spec(&repo, "app", jsonnet.clone()), flags));
        objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&[]), "shop from-code last beside 3 plain single");
    assert_eq!(names(&["--setting=jsonnet.enable=false"]), "plain");
}

#[test]
fn a_bad_program_is_refused_with_its_cause() {
    let server = GitServer::start().unwrap();
    let repo = server.create("config").unwrap();
    let outside = tempfile::NamedTempFile::new().unwrap();
    let absolute = format!("importstr '{}'", outside.path().display());
    let deep = "[".repeat(1_000_000);
    let cases = [
        ("{a: 1,\n b: }", "a.jsonnet: line 2: a syntax error"),
        ("\n{a: self.b}", "a.jsonnet: line 2: unknown object field b"),
        ("import '../broken'", "broken: line 1: unfinished string"),
        ("import 'absent'", "a.jsonnet: line 1: cannot find absent"),
        (&absolute, "outside the repository"),
        ("importstr '../../a'", "outside the repository"),
        ("importstr '../escape'", "outside the repository"),
        ("{}", "a.jsonnet: not a manifest"),
        ("function(size) []", "size"),
        ("error 'bad ' + std.extVar('password')", "bad ***"),
        ("std.assertEqual(std.extVar('password'), 1)", "assert equal failed"),
        ("local f(n) = 1 + f(n); f(1)", "stack overflow"),
        ("std.length(std.repeat('0123456789', 200000000))", "MiB of memory"),
        (&deep, "a.jsonnet: line 1|nested too deeply"),
    ];
    let programs = cases.iter().enumerate().map(|(n, (program, _))| (format!("{n}/a.jsonnet"), (*program).into()));
    let others = files! {"broken" => "'open", "escape" => Content::Symlink(outside.path().into())};
    repo.commit(programs.chain(others).collect::<Vec<_>>()).unwrap();
    for (n, (_, words)) in cases.iter().enumerate() {
        let variables = json!({"extVars": [{"name": "password", "value": "hunter2"}]});
        let output = render(&spec(&repo, &n.to_string(), variables), &[]);
        let message = String::from_utf8_lossy(&output.stderr);
        let is_clear = words.split('|').any(|words| message.contains(words)) && !message.contains("hunter2");
        assert!(output.status.code() == Some(2) && is_clear, "{words} in {message}");
    }
}
