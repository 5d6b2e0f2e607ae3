use serde_json::json;

use super::*;

fn parameters() -> Fields {
    let parameters = json!({
        "name": "Blue_Team", "count": 4, "million": 2_000_000, "half": 0.25, "null": null, "tags": ["x", "y", "x"],
        "owner": {"mail": "a@b", "tier": {"level": 2}}, "prose": "word ".repeat(19) + "end",
    });
    fields_of(parameters.as_object().unwrap())
}

fn render(template: &str, option: &str) -> Result<String, String> {
    let templates = Templates::new(true, &[format!("missingkey={option}")])?;
    templates.with(&parameters()).text(template).map_err(|error| error.to_string())
}

/// The expected texts are those of Go's `text/template` with Sprig 3.3.0.
#[test]
fn go_templates_print_what_go_prints() {
    for (template, expected) in [
        (
            "{{.count}} {{.million}} {{.half}} {{.null}} {{.tags}} {{.owner}} {{.absent.deeper}}",
            "4 2e+06 0.25 <no value> [x y x] map[mail:a@b tier:map[level:2]] <no value>",
        ),
        (
            "{{range $i, $tag := .tags}}{{if eq $i 1}}{{continue}}{{end}}{{$i}}{{$tag}}{{$.count}}{{else}}none{{end}}",
            "0x42x4",
        ),
        (
            r#"{{$a := 1}}{{with .null}}no{{else with .name}}{{$a = .}}{{end}}{{$a}} {{or .null 0 "z"}} {{and 1 ""}}."#,
            "Blue_Team z .",
        ),
        (r#"{{define "row"}}[{{.}}]{{end}}{{range $k, $_ := .owner}}{{template "row" $k}}{{end}}"#, "[mail][tier]"),
        (
            r#"{{printf "%04d %-4s| %q %.1f %x %v %d %[1]d" 7 "ab" .name .half "hi" .million .count}}"#,
            "0007 ab  | \"Blue_Team\" 0.2 6869 2e+06 %!d(float64=4) 7",
        ),
        (
            r#"{{printf "%s %s" 1}} {{printf "a" .null 2}} {{print 1 2 "a" 3}}"#,
            "%!s(int=1) %!s(MISSING) a%!(EXTRA <nil>, int=2) 1 2a3",
        ),
        (
            "{{trunc 4 .name}} {{trunc -4 .name}} {{substr 2 -1 .name}} {{abbrev 6 .name}} {{abbrevboth 6 9 .prose}}",
            "Blue Team ue_Team Blu... ...ord...",
        ),
        (
            r#"{{snakecase "XMLHttp2Request"}} {{kebabcase "page 3rd v2"}} {{camelcase "big-RED_box"}} {{title "a b-c_d"}}"#,
            "xml_http2_request page-3rd-v2 BigRedBox A B-C_d",
        ),
        (
            r#"{{normalize "._A b!"}} {{slugify 12 "Fix the_login page"}} {{slugify 6 false "Fix the page"}}"#,
            "a-b fix-the fix-th",
        ),
        (
            r#"{{wrapWith 3 "|" "ab cdefg"}} {{nindent 1 "a\nb"}} {{quote .null .name 1}} {{(split "." "a.b")._1}}"#,
            "ab|cde|fg \n a\n b \"Blue_Team\" \"1\" b",
        ),
        (
            r#"{{uniq .tags}} {{without .tags "x"}} {{chunk 2 .tags}} {{slice .tags 1}} {{has "y" .tags}} {{seq 3 1}} {{until 2}}"#,
            "[x y] [y] [[x y] [x]] [y x] true 3 2 1 [0 1]",
        ),
        (
            r#"{{$d := dict}}{{$e := $d}}{{$_ := set $e "k" 1}}{{$d}} {{dig "tier" "level" 0 .owner}} {{pick .owner "mail"}}"#,
            "map[k:1] 2 map[mail:a@b]",
        ),
        (
            r#"{{merge (dict "mail" "" "tier" (dict "level" 9)) .owner}} {{mergeOverwrite (dict "mail" "c" "z" 1) .owner}}"#,
            "map[mail:a@b tier:map[level:9]] map[mail:a@b tier:map[level:2] z:1]",
        ),
        (
            r#"{{add .count "010"}} {{div 7 2}} {{addf 0.1 0.2}} {{divf 2 3}} {{mulf 1.1 1.1}} {{round 2.345 1}} {{int "3.0"}}"#,
            "12 3 0.3 0.6666666666666667 1.21 2.3 3",
        ),
        (
            r#"{{toJson (list .million "<" .null 1e-7)}} {{toPrettyJson .owner.tier}} {{(fromJson "[1]") | first | kindOf}}"#,
            "[2000000,\"\\u003c\",null,1e-7] {\n  \"level\": 2\n} float64",
        ),
        (
            r#"{{toYaml (dict "k10" "on" "k9" (list (list 1) .owner) "t" "a\n" "u" "- x" "v" .million)}}"#,
            "k9:\n- - 1\n- mail: a@b\n  tier:\n    level: 2\nk10: \"on\"\nt: |\n  a\nu: '- x'\nv: 2000000",
        ),
        (
            r#"{{toYaml (dict "k" .prose)}}"#,
            "k: word word word word word word word word word word word word word word word word\n  word word word end",
        ),
        (
            r#"{{(fromYaml "a: [no, 010]").a}} {{b64enc .name | b64dec}} {{sha1sum "" | trunc 6}} {{urlquery "a b/c"}}"#,
            "[false 8] Blue_Team da39a3 a+b%2Fc",
        ),
        (
            r#"{{regexReplaceAll "(\\w)\\W" "aé b-" "<$1>"}} {{regexSplit "" "abc" 2}} {{regexFindAll "{|[a[]" "{[a" -1}}"#,
            "<a> <b> [a bc] [{ [ a]",
        ),
        (
            r#"{{dir "a/b/"}} {{base "/"}} {{ext "a.b/c"}} {{clean "/../a/./b/.."}} {{(urlParse "ssh://git@h:22/r").hostname}}"#,
            "a/b /  /a h",
        ),
        (r#"{{semverCompare "1.4" "v1.4.9"}} {{(semver "v2.1-rc.1+b").Minor}} {{semver "v2.1+b"}}"#, "true 1 2.1.0+b"),
        (
            r#"{{toDate "2006-01-02" "2030-02-28" | dateModify "25h" | date "Mon Jan 2 3PM Z07:00"}} {{duration "3661"}}"#,
            "Fri Mar 1 1AM Z 1h1m1s",
        ),
    ] {
        assert_eq!(render(template, "default").as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    for (template, option, cause) in [
        ("{{.owner.phone}}", "error", "no entry for key \"phone\""),
        ("{{.absent.deeper}}", "zero", "field deeper"),
        ("{{.null.deeper}}", "default", "field deeper"),
        ("{{if false}}{{nonsense}}{{end}}", "default", "\"nonsense\" not defined"),
        ("{{if false}}{{$x}}{{end}}", "default", "undefined variable $x"),
        ("{{expandenv \"$HOME\"}}", "default", "not defined"),
        ("{{genCA \"a\" 1}}", "default", "does not support"),
        ("{{eq .count 4}}", "default", "float64 and int"),
        ("{{trunc .count .name}}", "default", "trunc: argument 1"),
        ("{{upper}}", "default", "number of arguments"),
        ("{{break}}", "default", "outside a range"),
        ("", "sometimes", "goTemplateOptions"),
    ] {
        let error = render(template, option).unwrap_err();
        assert!(error.contains(cause), "{template}: {error}");
    }
}

#[test]
fn time_memory_and_depth_are_bounded() {
    for (template, cause) in [
        ("{{range 1000000}}{{range 1000000}}{{end}}{{end}}", "too much work"),
        ("{{range 1000000}}0123456789{{end}}", "longer than"),
        ("{{$a := \"x\"}}{{range 99}}{{$a = cat $a $a}}{{end}}", "longer than"),
        ("{{$a := list}}{{range 99}}{{$a = list $a $a}}{{end}}", "too much work"),
        ("{{$a := list}}{{range 999}}{{$a = list $a}}{{end}}", "levels deep"),
        ("{{$a := repeat 999999 \"x\"}}{{replace \"\" $a $a}}", "longer than"),
        ("{{$a := repeat 99999 \"x\"}}{{regexReplaceAll \".*\" $a (repeat 99999 \"$0\")}}", "longer than"),
        ("{{repeat 999999999999 \"x\"}}", "longer than"),
        ("{{until 999999999}}", "more than"),
        ("{{printf \"%999999999d\" 1}}", "width"),
        ("{{define \"a\"}}{{if (and (not (not 1)))}}{{template \"a\"}}{{end}}{{end}}{{template \"a\"}}", "levels deep"),
        ("{{set . \"self\" .}}", "levels deep"),
        ("{{$a := dict}}{{$b := $a}}{{range 50000}}{{$b = get (set $b \"k\" dict) \"k\"}}{{end}}{{$a}}", "levels deep"),
    ] {
        let error = render(template, "default").unwrap_err();
        assert!(error.contains(cause), "{template}: {error}");
    }
}

#[test]
fn blocks_must_balance_and_a_chain_of_branches_is_bounded() {
    let chain = |links: usize| ["{{if 0}}", "{{else if 0}}".repeat(links).as_str(), "{{else}}z{{end}}"].concat();
    for (template, cause) in [
        ("a{{end}}b", "unexpected end"),
        ("a{{- else }}b", "unexpected else"),
        ("{{range 2}}{{if 1}}a{{end}}", "no end"),
        (chain(50_000).as_str(), "levels deep"),
    ] {
        let error = render(template, "default").unwrap_err();
        assert!(error.contains(cause), "{template:.50}: {error}");
    }
    assert_eq!(render(&chain(20), "default").unwrap(), "z");
    let quoted = r#"{{/* }} {{end}} */}}{{"\"}}{{if"}}{{`{{end}}\`}}{{- if(1) -}} a{{end}}"#;
    assert_eq!(render(quoted, "default").unwrap(), r#""}}{{if{{end}}\a"#);
}

/// A panic would end the shard.
#[test]
fn no_call_panics_whatever_its_arguments() {
    let arguments = r#"0;1;-1;7;9223372036854775807;-9223372036854775807;1e308;0.5;(float64 "NaN");true;nil;"";"é";"ééé €€ é€é";
        "%";"%[9]*.*é";"\\";"\\Q";"[";"\\p{";"2006é.999";"-1h";"//é:@[";"1.x";.tags;.owner;.;now;(list);(semver "1")"#;
    let arguments: Vec<_> = arguments.split(';').map(str::trim).collect();
    let (mut random, templates, parameters) =
        (fastrand::Rng::with_seed(1), Templates::new(true, &[]).unwrap(), parameters());
    let mut succeeded = 0;
    for name in functions::names() {
        for round in 0..200 {
            let given: Vec<_> = (0..=round % 3).map(|_| *random.choice(&arguments).unwrap()).collect();
            succeeded +=
                usize::from(templates.with(&parameters).text(&format!("{{{{{name} {}}}}}", given.join(" "))).is_ok());
        }
    }
    assert!(succeeded > 5000, "{succeeded}");
}

#[test]
fn what_to_yaml_writes_reads_back_the_same() {
    let pieces =
        ["a", "no", "1", ".", "e", " ", "\n", ":", "#", "'", "\"", "-", "é", "\t", "~", "several short words "];
    let (mut random, templates) = (fastrand::Rng::with_seed(2), Templates::new(true, &[]).unwrap());
    for round in 0..3000 {
        let text: String = (0..round % 5 * (1 + round % 11)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let data = json!({"map": {"text": text, "list": [text, [text]]}, "z": 1});
        let yaml = templates.with(&fields_of(data.as_object().unwrap())).text("{{toYaml .}}").unwrap();
        assert_eq!(argosy_model::yaml::parse::<Json>(&yaml), Ok(data), "{yaml}");
    }
}

#[test]
fn plain_templates_replace_known_text_once() {
    let parameters = fields_of(json!({"a.b": "{{c}}", "c": "\"\n", "number": 1}).as_object().unwrap());
    let templates = Templates::new(false, &[]).unwrap();
    let rendered =
        templates.with(&parameters).json(&json!({"{{c}}": ["{{ a.b }}{{c}} {{number}} {{ .d }}", "{{", 5]}), "");
    assert_eq!(rendered, Ok(json!({"\"\n": ["{{c}}\"\n {{number}} {{ .d }}", "{{", 5]})));
}

#[test]
fn slugs_spell_out_signs_and_accents() {
    assert_eq!(slug("Feature/Q&A_für-\"alle\"", 50, true), "feature-qanda-fur-alle");
}
