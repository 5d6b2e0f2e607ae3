use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn values(input: impl AsRef<[u8]>) -> Vec<Value> {
    documents(input.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

fn refusal(input: impl AsRef<[u8]>) -> Error {
    documents(input.as_ref()).unwrap_err()
}

#[test]
fn values_mean_what_they_mean_to_kubectl() {
    let cases = [
        ("[yes, On, Y, TRUE, no, OFF, n]", json!([true, true, true, true, false, false, false])),
        ("[~, Null, '', 'yes', \"1\"]", json!([null, null, "", "yes", "1"])),
        ("", json!(null)),
        ("[0755, -010, 0o17, 0xfF, 0b101, 1_0, +7, 00]", json!([493, -8, 15, 255, 5, 10, 7, 0])),
        ("[098, 2e2, 3.0, 3., -0.0, 2.50, .25, 1e30]", json!([98, 200, 3, 3, 0, 2.5, 0.25, 1e30])),
        ("[9223372036854775807, 9223372036854775808]", json!([i64::MAX, 9.223372036854776e18])),
        ("[!!str 5, !!int '5', !!float 5, !!binary eWVz, !Own 5]", json!(["5", 5, 5, "yes", "5"])),
        (
            "{8080: a, off: b, 017: c, 1.50: d, 1e7: e}",
            json!({"8080": "a", "false": "b", "15": "c", "1.5": "d", "1e+07": "e"}),
        ),
        ("[é, -, {a: -}, -]", json!(["é", "-", {"a": "-"}, "-"])),
        (r#"["\\'", "é\'s \\\'"]#note"#, json!(["\\'", "é's \\'"])),
        ("{a: 1, a: 2}", json!({"a": 2})),
        (
            "[&m {a: 1, b: 1}, {<<: *m, b: 2}, {b: 2, <<: *m}]",
            json!([{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1, "b": 1}]),
        ),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", json!({"a": 1, "b": 2})),
        ("{'<<': {a: 1}}", json!({"<<": {"a": 1}})),
        ("[&k name, {*k : 1}]", json!(["name", {"name": 1}])),
        ("|\n  last line", json!("last line\n")),
    ];
    for (yaml, expected) in cases {
        assert_eq!(values(format!("v: {yaml}")), [json!({"v": expected})], "{yaml}");
    }
    for text in
        ["oN", "nUll", "7e999", "0x", "0x+1", "1.2.3", "12:30", "2030-05-06", "=", "<<", "-inf", "+nan", "._5", "500m"]
    {
        assert_eq!(values(format!("v: {text}")), [json!({"v": text})]);
    }
}

#[test]
fn documents_know_their_lines_and_empty_ones_are_dropped() {
    let lines = |text: &str| documents(text.as_bytes()).unwrap().iter().map(|each| each.line).collect::<Vec<_>>();
    assert_eq!(lines("---\n# note\n---\na: 1\n...\n--- # note\nnull\n---\n\nb: 2\n---"), [4, 10]);
    assert_eq!(lines("\n{\"a\":\n1}\n\n{\"b\": 2}{\"c\": 3}"), [2, 5, 5]);
    assert_eq!(lines("{\"a\": 1}\n---\n{b: 2}"), [1, 3]);
    assert!(lines("").is_empty());
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let clean = "a: |\n  é\n  😀\n---\nb: 2\n";
    let marked = format!("\u{feff}{clean}");
    let variants: [Vec<u8>; 6] = [
        marked.clone().into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace("b:", "\u{feff}b:").into(),
        clean.trim_end().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for variant in variants {
        assert_eq!(values(variant), [json!({"a": "é\n😀\n"}), json!({"b": 2})]);
    }
}

#[test]
fn json_is_read_as_json() {
    assert_eq!(values("{\n\t\"a\": \"\\ud83d\\ude00\\/\", \"b\": [2.0]\n}"), [json!({"a": "😀/", "b": [2]})]);
}

#[test]
fn errors_give_line_and_cause_but_no_value() {
    let cases: [(&[u8], usize, &str); 12] = [
        (b"a: 1\nb: hunter2: x\n", 2, "mapping values"),
        (b"a: 1\nb: @hunter2\n", 2, "cannot start"),
        (b"a: 1\n---\nb: *hunter2\n", 3, "anchor"),
        (b"a: &x\n  b: *x\n", 2, "contains it"),
        (b"a: 1\nb: !!int hunter2\n", 2, "!!int"),
        (b"a: [-]\nb: \"\\hunter2\"\nc: \"\\'\"\n", 2, "escape"),
        (b"a: 1\nb: -.inf\n", 2, "infinity"),
        (b"a: 1\nnull: hunter2\n", 2, "key is null"),
        (b"a: 1\nb: {{ hunter2 }}\n", 2, "template"),
        (b"a: 1\n<<: hunter2\n", 2, "needs a mapping"),
        (b"a: 1\nb: hunter2\xe9\n", 2, "UTF-8"),
        (b"a\0:\0 \x001\0", 1, "UTF-16"),
    ];
    for (input, line, cause) in cases {
        let error = refusal(input);
        assert!(error.line == line && error.cause.contains(cause) && !error.cause.contains("hunter2"), "{error}");
    }
}

#[test]
fn nesting_is_limited_however_it_is_written() {
    let forms: [fn(usize) -> String; 4] = [
        |depth| "[".repeat(depth) + &"]".repeat(depth),
        |depth| "- ".repeat(depth) + "x",
        |depth| "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth),
        |depth| format!("- &a {}x{}\n{}*a", "[".repeat(60), "]".repeat(60), "- ".repeat(depth - 60)),
    ];
    for form in forms {
        assert_eq!(values(form(MAX_DEPTH)).len(), 1);
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert!(refusal(form(depth)).cause.contains("levels deep"));
        }
    }
}

#[test]
fn aliases_and_size_are_limited() {
    let doubling: String = (1..60).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)).collect();
    assert!(refusal(format!("a0: &a0 x\n{doubling}")).cause.contains("aliases"));
    assert!(refusal(format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000))).cause.contains("aliases"));
    assert_eq!(values(format!("- &a {{b: [1, 2, 3]}}\n{}", "- *a\n".repeat(5000)))[0][5000], json!({"b": [1, 2, 3]}));
    assert!(refusal(vec![0; MAX_SIZE + 1]).cause.contains("64 MiB"));
}

#[test]
fn parse_reads_one_typed_document() {
    type Limits = BTreeMap<String, Vec<u32>>;
    assert_eq!(parse("a: [010]"), Ok(Limits::from([("a".into(), vec![8])])));
    assert_eq!(parse::<Option<Limits>>("# nothing\n"), Ok(None));
    assert_eq!(parse("|\n  text"), Ok("text".to_owned()));
    let message = |text| parse::<Limits>(text).unwrap_err().to_string();
    assert_eq!(message("a: [1, 'x, expected hunter2']"), "line 1: a[1]: expected u32");
    assert_eq!(message("hunter2"), "line 1: expected a map");
    assert_eq!(message("a: []\n---\nb: []"), "line 3: expected one document, found a second");
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|whole| Value::from(f64::from(whole) + 0.5)),
        "[ -~\n\té😀]{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[ -~]{0,6}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn json_means_the_same_alone_and_inside_yaml(value in any_value()) {
        let expected = [json!({"v": value})];
        prop_assert_eq!(&values(format!("{:#}", expected[0])), &expected);
        prop_assert_eq!(&values(format!("v: {value}")), &expected);
    }

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(text in r#"([-:?,\[\]{}&*!|>'"%#._0a \n\t]|---|<<|: |é){0,40}"#) {
        if let Err(error) = documents(text.as_bytes()) {
            prop_assert!((1..=line_breaks(&text) + 2).contains(&error.line), "{error}");
        }
    }
}
