use serde_json::json;

use super::*;
use crate::json::Step;

fn object() -> Value {
    json!({
        "labels": {"a.io/x": "1", "a.io/y": "2", "team": "shop"},
        "size": 2,
        "none": null,
        "pods": [
            {"name": "web", "port": 80, "env": [{"name": "A"}, {"name": "B"}]},
            {"name": "proxy-1", "port": 81},
            {"name": "proxy-2", "port": 82, "idle": true},
        ],
    })
}

/// The selected places, such as `pods/0 size`.
fn selected(expression: &str, object: &Value) -> Result<String, String> {
    let spell = |step: &Step| match step {
        Step::Field(name) => name.clone(),
        Step::Index(index) => index.to_string(),
    };
    let paths = select([&expression.to_owned()], object)?;
    Ok(paths.iter().map(|path| path.iter().map(spell).collect::<Vec<_>>().join("/")).collect::<Vec<_>>().join(" "))
}

fn check_all(cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(selected(expression, &object()).as_deref(), Ok(*expected), "{expression}");
    }
}

#[test]
fn fields_indices_and_slices() {
    check_all(&[
        (".size, .none", "size none"),
        (r#".labels."a.io/x", .labels["a.io/y", "team"]"#, "labels/a.io/x labels/a.io/y labels/team"),
        (".pods[].port", "pods/0/port pods/1/port pods/2/port"),
        (".pods[-1], .pods[-9], .pods[9]", "pods/2"),
        (".pods[1:]", "pods/1 pods/2"),
        (".pods[1:][1:][0].name, .pods[:-2][].name", "pods/2/name pods/0/name"),
        (".pods[.size]", "pods/2"),
        (".pods[].env[]?.name", "pods/0/env/0/name pods/0/env/1/name"),
        (".. | .idle?", "pods/2/idle"),
        (".absent.deeper, .none.deeper, .none[1:], ., .size", "size"),
    ]);
}

#[test]
fn conditions_and_functions() {
    check_all(&[
        (r#".pods[] | select(.name == "web" or .port > 81).port"#, "pods/0/port pods/2/port"),
        (r#".pods[] | select((.name | startswith("proxy")) and (.idle | not))"#, "pods/1"),
        (r#".pods[] | select(.name | test("^PROXY-\\d$"; "i"))"#, "pods/1 pods/2"),
        (r#".pods[] | select(.name | IN("web", "proxy-2"))"#, "pods/0 pods/2"),
        (r#".pods[] | select(.name as $name | ["web"] | index($name))"#, "pods/0"),
        (r#".pods[] | select(any(.env[]?; .name == "B"))"#, "pods/0"),
        (r#".size as $n | .pods[] | select(.name == "proxy-\($n - 1)")"#, "pods/1"),
        (r#".labels | .[keys[] | select(contains("/"))]"#, "labels/a.io/x labels/a.io/y"),
        (r#".labels[.labels | to_entries[] | select(.value == "shop").key]"#, "labels/team"),
        (r#"first(.pods[] | select(.name | split("-")[0] == "proxy"))"#, "pods/1"),
        (r#"getpath(["pods", 0, "port"]), (.absent // .size)"#, "pods/0/port size"),
        (r#".pods[] | select(.name | sub("-(?<n>.)"; .n) == "proxy2")"#, "pods/2"),
        ("def port: .port; if .size == 2 then .pods[0] | port else empty end", "pods/0/port"),
    ]);
}

#[test]
fn an_error_or_a_computed_value_selects_nothing_at_all() {
    check_all(&[
        (".size, .pods[].env[]", ""),
        (".size, .size.deeper", ""),
        (".size, (.labels | with_entries(select(.key != \"team\")))", ""),
        (".size, (.labels |= map_values(1))", ""),
        (".pods | map(select(.idle))[]", ""),
        ("(.size, .size.deeper, .none)?", "size"),
    ]);
    let both = [".size.deeper".to_owned(), ".size".to_owned()];
    assert_eq!(select(&both, &object()).unwrap().len(), 1);
}

#[test]
fn what_is_invalid_or_unsupported_is_named() {
    for (expression, cause) in [
        (".a[", "is not valid"),
        ("", "is not valid"),
        (".size | env", "env/0, which is not supported"),
        ("try $ENV.HOME", "$ENV"),
        (".size += 1", "an assignment"),
        (r#".labels.team | select(test("("))"#, "regular expression"),
    ] {
        let message = selected(expression, &object()).unwrap_err();
        assert!(message.contains(cause), "{expression}: {message}");
    }
}

#[test]
fn a_runaway_is_refused_within_half_of_a_threads_stack() {
    let chain = |start: &str, link: &str, count| format!("{start}{}", link.repeat(count));
    let runaways = [
        "def f: 1 + f; f".to_owned(),
        "def f: try f; f".to_owned(),
        "def f: .[f]; f".to_owned(),
        r#"def f: {a: "\([-f])"}; f"#.to_owned(),
        "def f: path(limit(1; del(reduce f as $x (.; .)))); f".to_owned(),
        "def f(g): f(g | g); f(.)".to_owned(),
        "recurse(.)".to_owned(),
        "range(1e18)".to_owned(),
        "(range(999) as $a | range(999) as $b | range(999) as $c | empty)?".to_owned(),
        r#"select(reduce range(99) as $x ("a"; . + .))"#.to_owned(),
        "select(reduce range(999) as $x (1; [.]))".to_owned(),
        r#"select("a" | test("((a{99}){99}){99}"))"#.to_owned(),
        chain(".", "|(.,.)", 40),
        chain("", "(", 2000),
        chain("", "\"\\(", 128),
        chain(&"(".repeat(128), ")", 128),
        chain("", "-", 4000) + "1",
        chain("", "try ", 1000) + ".",
        chain(".", "|.", 2000),
        chain(".", "=.", 2000),
        chain(".", ",.", 2000),
        chain("{", "a,", 2000) + "a}",
        chain(".", "a", 5000),
    ];
    let refuse_all = move || {
        for expression in runaways {
            assert!(selected(&expression, &object()).is_err(), "{expression}");
        }
        let deepest = chain(&"(".repeat(48), "", 0) + ".size" + &")".repeat(48);
        assert_eq!(selected(&deepest, &object()).unwrap(), "size");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(refuse_all).unwrap().join().unwrap();
}

#[test]
fn a_large_object_can_be_searched_whole() {
    let rows: Value = (0..5000).map(|index| json!({"name": index.to_string(), "spec": {"size": index}})).collect();
    let expression = r#".. | objects | select(.name == "4999").spec"#;
    assert_eq!(selected(expression, &json!({"rows": rows})).unwrap(), "rows/4999/spec");
}
