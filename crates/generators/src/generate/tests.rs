use argosy_model::secret::{Secret, TYPE_LABEL};
use argosy_model::settings::Settings;
use serde_json::json;

use super::*;
use crate::json::{apply_patch, read};

fn cluster(name: &str, tier: &str, config: &str) -> Secret {
    let pairs =
        |pairs: &[(&str, &str)]| pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Secret {
        name: name.to_lowercase(),
        labels: pairs(&[(TYPE_LABEL, "cluster"), ("tier", tier)]),
        data: pairs(&[("name", name), ("server", &format!("https://{name}.invalid/")), ("config", config)]),
        ..Secret::default()
    }
}

/// Answers each query as `answer` says, and returns the last generation and how many rounds it took.
fn settle(spec: Json, answer: impl Fn(&Query) -> Result<Json, String>) -> (Generation, usize) {
    let spec: Spec = read(spec, "spec").unwrap();
    let clusters = Clusters::new(&[cluster("East", "gold", "{}"), cluster("west", "tin", "broken")], true);
    let (settings, mut answers) = (Settings::default(), Answers::new());
    for round in 0.. {
        let generation =
            generate(&spec, &Surroundings { settings: &settings.sets, clusters: Some(&clusters), answers: &answers });
        if generation.outcome.is_some() {
            return (generation, round);
        }
        let list = |items: Json| items.as_array().unwrap().clone().into();
        answers.extend(generation.asked.into_keys().map(|query| (query.clone(), answer(&query).map(list))));
    }
    unreachable!()
}

/// The generator's elements, each shown by `template`. One that begins with `{{.` or `{{ ` is a Go template.
fn shown(generator: Json, template: &str, answer: Json) -> Result<Vec<String>, String> {
    let go = ["{{.", "{{ "].iter().any(|start| template.starts_with(start));
    let name = if go { "{{randAlpha 12 | lower}}" } else { "app" };
    let template = json!({"metadata": {"name": name, "annotations": {"shown": template}}});
    let (generation, _) =
        settle(json!({"goTemplate": go, "generators": [generator], "template": template}), |_| Ok(answer.clone()));
    let generated = generation.outcome.unwrap().map_err(|fault| fault.message)?;
    let text = |app: &str| {
        serde_json::from_str::<Json>(app).unwrap()["metadata"]["annotations"]["shown"].as_str().unwrap().to_owned()
    };
    let mut all: Vec<_> = generated.applications.values().map(|app| text(app)).collect();
    all.sort();
    Ok(all)
}

fn list(elements: Json) -> Json {
    json!({"list": {"elements": elements}})
}

fn matrix(first: Json, second: Json) -> Json {
    json!({"matrix": {"generators": [first, second]}})
}

#[test]
fn each_generator_has_its_parameters_in_both_languages() {
    let gold = json!({"clusters": {"selector": {"matchLabels": {"tier": "gold"}}, "values": {"copy": "{{name}}"}}});
    let files = json!({"git": {"files": [{"path": "*"}], "pathParamPrefix": "p"}});
    let file = json!([{"path": "sites/A_1/x.yaml", "content": {"size": [1_000_000], "on": true}}]);
    let plugin = json!({"plugin": {"input": {"parameters": {"zone": "n"}}, "values": {"v": "{{.a.b}}"}}});
    let decisions = json!([{"cluster": "East", "decision": {"score": 7}}, {"cluster": "unknown", "decision": {}}]);
    for (generator, answer, template, expected) in [
        (list(json!([{"a": "1", "values": {"b": "2"}}])), json!([]), "{{a}}{{values.b}}", &["12"][..]),
        (json!({"list": {"elements": [{"a": 1}], "elementsYaml": "- a: yes"}}), json!([]), "{{.a}}", &["1", "true"]),
        (
            gold,
            json!([]),
            "{{nameNormalized}} {{server}} {{metadata.labels.tier}} {{values.copy}}",
            &["east https://East.invalid/ gold East"],
        ),
        // A cluster whose Secret is broken must not lose its Applications.
        (json!({"clusters": {}}), json!([]), "{{.name}}", &["East", "in-cluster", "west"]),
        (
            json!({"clusters": {"flatList": true}}),
            json!([]),
            "{{ len .clusters}}:{{index (first .clusters).metadata.labels \"x\"}}",
            &["3:"],
        ),
        (
            files.clone(),
            file.clone(),
            "{{p.path}} {{p.path[1]}} {{p.path.basenameNormalized}} {{p.path.filename}} {{size.0}}",
            &["sites/A_1 A_1 a-1 x.yaml 1e+06"],
        ),
        (files, file, "{{.p.path.segments}} {{.p.path.filenameNormalized}} {{.on}}", &["[sites A_1] x.yaml true"]),
        (
            json!({"git": {"directories": [{"path": "*"}]}}),
            json!([{"path": "a/b"}]),
            "{{.path.path}} {{.path.basename}}",
            &["a/b b"],
        ),
        (plugin, json!([{"a": {"b": 1}}]), "{{.values.v}} {{.generator.input.parameters.zone}}", &["1 n"]),
        (
            json!({"clusterDecisionResource": {"values": {"v": "w"}}}),
            decisions,
            "{{server}} {{score}} {{values.v}}",
            &["https://East.invalid 7 w"],
        ),
        (json!({"scmProvider": {}}), json!([{"repository_id": 123_456_789}]), "{{.repository_id}}", &["123456789"]),
    ] {
        assert_eq!(shown(generator, template, answer).unwrap(), expected, "{template}");
    }
}

#[test]
fn matrices_and_merges_nest_and_select() {
    let two = || list(json!([{"k": "a", "m": {"x": 1}}, {"k": "b", "m": {"x": 1}}]));
    let values = json!({"clusters": {"selector": {"matchLabels": {"tier": "{{.tier}}"}}, "values": {"outer": "{{.tier}}", "own": "{{.name}}"}}});
    let overrides = list(json!([{"k": "a", "m": {"y": 2}}, {"k": "c"}]));
    let merge = json!({"merge": {"mergeKeys": ["k"], "generators": [two(), overrides]}});
    let mut selected = matrix(two(), list(json!([{"n": [1]}, {"n": [2]}])));
    selected["selector"] = json!({"matchLabels": {"n.0": "2", "m.x": "1"}});
    for (generator, template, expected) in [
        (
            matrix(two(), list(json!([{"k": "lost", "m": {"x": 0, "y": "{{.k}}"}}]))),
            "{{.k}}{{.m}}",
            &["amap[x:1 y:a]", "bmap[x:1 y:b]"][..],
        ),
        (matrix(list(json!([{"tier": "tin"}])), values), "{{.values}}", &["map[outer:tin own:west]"]),
        (matrix(list(json!([{"z": 0}])), merge), "{{.k}}{{.m}}", &["amap[x:1 y:2]", "bmap[x:1]"]),
        (selected, "{{.k}}{{.n}}", &["a[2]", "b[2]"]),
    ] {
        assert_eq!(shown(generator, template, json!([])).unwrap(), expected, "{template}");
    }
}

#[test]
fn a_fault_names_its_field() {
    let one = |value: &str| list(json!([{"k": value}]));
    let wide = list(json!([(0..1000).map(|n| (n.to_string(), "")).collect::<Json>()]));
    let twice = list(json!([{"k": "a"}, {"k": "a"}]));
    for (generator, cause) in [
        (json!({}), "generators[0]: names no known generator"),
        (json!({"lists": {}}), "generators[0].lists: no such generator"),
        (json!({"git": {"file": []}}), "generators[0].git.file: unknown field"),
        (json!({"clusters": {"selector": {"matchLabel": {}}}}), "clusters.selector.matchLabel: unknown field"),
        (json!({"list": {}, "selector": {"matchExpressions": [{"key": "k", "operator": "In"}]}}), "need values"),
        (json!({"clusters": {"selector": {"matchLabels": {"tier": "{{tier}}"}}}}), "cannot be the value of a label"),
        (json!({"pullRequest": {"bitbucket": {}}}), "pullRequest.bitbucket: not supported"),
        (list(json!([{"k": 1}])), "elements[0]: without goTemplate"),
        (matrix(one("a"), one("b")), "matrix: found duplicate key k"),
        (matrix(one("a"), matrix(one("a"), matrix(one("a"), one("a")))), "nested only once"),
        (json!({"merge": {"mergeKeys": ["k"], "generators": [one("a"), twice]}}), "merge.generators[1]: two elements"),
        (matrix(wide, list(vec![json!({}); 5000].into())), "parameters in all"),
    ] {
        let error = shown(generator, "", json!([])).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn equal_queries_are_asked_once_at_the_shortest_interval() {
    let plugin = |zone: &str, seconds: u32| json!({"plugin": {"input": {"parameters": {"zone": zone}}, "requeueAfterSeconds": seconds}});
    let spec = json!({"goTemplate": true, "generators": [matrix(plugin("all", 0), plugin("{{.zone}}", 60)), plugin("n", 30)], "template": {}});
    let (generation, rounds) = settle(spec.clone(), |_| Ok(json!([{"zone": "n"}, {"zone": "s"}, {"zone": "s"}])));
    let mut intervals: Vec<_> = generation.asked.into_values().collect();
    intervals.sort();
    assert_eq!((intervals, rounds), (vec![Duration::from_secs(30), Duration::from_secs(60), Duration::MAX], 2));

    let (generation, _) = settle(spec, |_| Err("it is down".to_owned()));
    let fault = generation.outcome.unwrap().unwrap_err();
    assert_eq!(
        (fault.message.as_str(), generation.asked.len()),
        ("generators[0].matrix.generators[0].plugin: it is down", 2)
    );
}

fn only(change: Json) -> Result<Generated, Fault> {
    let template = json!({"metadata": {"name": "{{.name}}", "labels": {"a": "1"}}, "spec": {"project": "p", "source": {"repoURL": "u", "path": "x"}}});
    let mut spec = json!({"goTemplate": true, "generators": [list(json!([{"name": "a"}]))], "template": template});
    apply_patch(&mut spec, change);
    settle(spec, |_| Ok(json!([]))).0.outcome.unwrap()
}

#[test]
fn templates_are_layered_and_a_patch_cannot_change_the_project() {
    let own =
        json!({"metadata": {"labels": {"b": "2"}}, "spec": {"project": "", "source": {"repoURL": "", "path": "own"}}});
    let patch = "metadata: {namespace: other, labels: {a: null}}\nspec: {project: admin, syncPolicy: {automated: {}}}";
    let generated =
        only(json!({"generators": [{"list": {"elements": [{"name": "a"}], "template": own}}], "templatePatch": patch}));
    let expected = json!({
        "metadata": {"name": "a", "labels": {"b": "2"}, "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
        "spec": {"project": "p", "source": {"repoURL": "u", "path": "own"}, "destination": {}, "syncPolicy": {"automated": {}}},
    });
    assert_eq!(*generated.unwrap().applications["a"], expected.to_string());

    for (patch, cause) in [
        ("operation: {}", "cannot set operation"),
        ("spec: {sources: 1}", "spec.sources"),
        ("spec: null", "spec"),
        ("[", "templatePatch"),
    ] {
        let fault = only(json!({"templatePatch": patch})).unwrap_err();
        assert!(fault.stage == Stage::Template && fault.message.contains(cause), "{fault}");
    }
}

#[test]
fn repeated_and_invalid_names_are_left_out() {
    let generated =
        only(json!({"generators": [list(json!([{"name": "a"}, {"name": "b"}, {"name": "b"}, {}]))]})).unwrap();
    assert_eq!(
        (generated.applications.keys().collect::<Vec<_>>(), generated.rejected.len()),
        (vec![&"a".to_owned()], 2)
    );
}
