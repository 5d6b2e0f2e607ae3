//! `argosy generate`.

use super::*;
use crate::mock::ok;

#[test]
fn generate_asks_the_cluster_only_when_a_generator_needs_it_and_writes_nothing() {
    let w = World::new();
    let mock = Mock::start(|_| ok(json!({"output": {"parameters": [{"note": "from the plugin"}]}})));
    let file = tempfile::NamedTempFile::new().unwrap();
    let generate = |generator: Value| {
        std::fs::write(&file, manifest(&w, "set", json!({"generators": [generator]})).to_string()).unwrap();
        w.argosy("generate", &[file.path().to_str().unwrap(), "-o", "json"])
    };
    let printed = |generator| serde_json::from_str::<Value>(&generate(generator).stdout).unwrap();
    w.commit(files! {"sites/a.yaml" => "name: a"});
    let git = json!({"git": {"repoURL": w.repo.url, "files": [{"path": "sites"}]}});
    assert_covers(&printed(git), json!([application("a").inside(&w.control.name)]));
    assert!(w.requests(w.started).is_empty());

    let matrix = json!({"matrix": {"generators": [{"clusters": {}}, mock.as_plugin(&w, json!({}))]}});
    assert_covers(
        &printed(matrix),
        json!([{"metadata": {"name": "in-cluster", "annotations": {"note": "from the plugin"}}}]),
    );
    assert!(w.requests(w.started).iter().all(|request| !request.is_write()));

    let failed = generate(json!({"plugin": {"configMapRef": {"name": "absent"}}}));
    assert!(
        failed.code == 2 && failed.stdout.is_empty() && failed.stderr.contains("absent does not exist"),
        "{failed:?}"
    );
}
