//! YAML, written byte for byte as Argo CD writes it: the text ends up in Applications, which a takeover must not change.

use std::cmp::Ordering;
use std::fmt::Write;
use std::sync::LazyLock;

use argosy_model::yaml;
use regex::Regex;
use serde_json::{Map, Value as Json};

use super::json::as_text;
use super::{Function, Outcome, Value};
use crate::template::budget::check_text;
use crate::template::fields_of;

/// A scalar is folded at its first space past this column.
const WIDTH: usize = 80;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("toYaml", 1..=1, |a| {
        let mut writer = Writer::default();
        writer.node(&a[0], 0, Place::Root)?;
        Ok(writer.text.strip_suffix('\n').unwrap_or(&writer.text).into())
    }),
    Function("fromYaml", 1..=1, |a| {
        let fields: Option<Map<String, Json>> = yaml::parse(a.text(0)?).map_err(|error| error.to_string())?;
        Ok(fields_of(&fields.unwrap_or_default()).into())
    }),
    Function("fromYamlArray", 1..=1, |a| {
        let items: Option<Vec<Json>> = yaml::parse(a.text(0)?).map_err(|error| error.to_string())?;
        Ok(Value::list(items.iter().flatten()))
    }),
];

/// Text that YAML 1.1 would read as something else.
static AMBIGUOUS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)^(?: | ~ | null|Null|NULL | [yYnN] | yes|Yes|YES | no|No|NO | on|On|ON | off|Off|OFF
        | true|True|TRUE | false|False|FALSE | [-+]?\.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN)
        | [-+]?(?:0[xX][0-9a-fA-F_]+ | 0[bB][01_]+ | 0[oO][0-7_]+)
        | [-+]?(?:\.[0-9]+ | [0-9][0-9_]*(?:\.[0-9_]*)?)(?:[eE](?:-[0-9]+ | \+?0*(?:[12]?[0-9]{1,2})))?
        | [-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?
        | [0-9]{4}-(?:0?[1-9]|1[0-2])-[0-3]?[0-9]
            (?:\x20[0-9]{1,2}(?::[0-9]{1,2}){2}(?:\.[0-9]+)?
            | [Tt][0-9]{1,2}(?::[0-9]{1,2}){2}(?:\.[0-9]+)?(?:Z|[-+][0-9]{2}:[0-9]{2}))?
        )$";
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Item,
    Key,
    Field,
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    fn newline(&mut self, indent: usize) {
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.column = 0;
        self.push(&" ".repeat(indent));
    }

    /// `indent` is that of the node's own entries or further lines.
    fn node(&mut self, value: &Value, indent: usize, place: Place) -> Outcome<()> {
        check_text(self.text.len())?;
        match value {
            Value::List(items) if !items.is_empty() => {
                let indent = if place == Place::Field { indent - 2 } else { indent };
                for (index, item) in items.iter().enumerate() {
                    if index > 0 || place == Place::Field {
                        self.newline(indent);
                    }
                    self.push("- ");
                    self.node(item, indent + 2, Place::Item)?;
                }
            }
            Value::Map(map) if value.is_true() => {
                let mut fields: Vec<_> = map.snapshot().into_iter().collect();
                fields.sort_by_cached_key(|(key, _)| natural_order(key));
                for (index, (key, item)) in fields.iter().enumerate() {
                    if index > 0 || place == Place::Field {
                        self.newline(indent);
                    }
                    self.string(key, indent, Place::Key);
                    self.push(":");
                    self.node(item, indent + 2, Place::Field)?;
                }
            }
            _ => {
                self.push(if place == Place::Field { " " } else { "" });
                match value {
                    Value::Nil => self.push("null"),
                    Value::List(_) => self.push("[]"),
                    Value::Map(_) => self.push("{}"),
                    Value::Float(number) if number.fract() == 0.0 && number.abs() < u64::MAX as f64 => {
                        self.push(&number.to_string());
                    }
                    Value::Bool(_) | Value::Int(_) | Value::Long(_) | Value::Float(_) => self.push(&value.to_string()),
                    _ => self.string(&as_text(value), indent.max(2), place),
                }
            }
        }
        Ok(())
    }

    fn string(&mut self, text: &str, indent: usize, place: Place) {
        let indent = Some(indent).filter(|_| place != Place::Key);
        let is_special = text.contains(|c| !is_printable(c));
        let has_lines = text.contains('\n');
        match indent {
            Some(indent) if has_lines && !is_special && !text.ends_with(' ') && !text.contains(" \n") => {
                self.block(text, indent);
            }
            _ if has_lines || is_special || AMBIGUOUS.is_match(text) => self.folded(&escaped(text), "\"", indent),
            _ if needs_quotes(text) => self.folded(&text.replace('\'', "''"), "'", indent),
            _ => self.folded(text, "", indent),
        }
    }

    fn block(&mut self, text: &str, indent: usize) {
        let chomping = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        writeln!(self.text, "|{}{chomping}", if text.starts_with([' ', '\n']) { "2" } else { "" }).ok();
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.newline(indent);
            }
            self.push(line);
        }
    }

    fn folded(&mut self, text: &str, quote: &str, indent: Option<usize>) {
        self.push(quote);
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let is_inner_space = c == ' ' && !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match indent.filter(|_| is_inner_space && self.column > WIDTH && (quote == "\"" || !after.starts_with(' ')))
            {
                Some(indent) => {
                    self.newline(indent);
                    self.push(if after.starts_with(' ') { "\\" } else { "" });
                }
                None => self.push(c.encode_utf8(&mut [0; 4])),
            }
        }
        self.push(quote);
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{2027}' | '\u{202a}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

fn needs_quotes(text: &str) -> bool {
    let opens_with_indicator = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start));
    opens_with_indicator
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn escaped(text: &str) -> String {
    const SHORT: [(char, char); 14] = [
        ('"', '"'),
        ('\\', '\\'),
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('\u{85}', 'N'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let escape = |c: char| match (SHORT.iter().find(|(plain, _)| *plain == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        _ if is_printable(c) => c.to_string(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    };
    text.chars().map(escape).collect()
}

/// Signs come before numbers, which compare by value, and those before letters.
fn natural_order(key: &str) -> Vec<(Ordering, u128, usize)> {
    let runs = key.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        b'0'..=b'9' => (Ordering::Equal, String::from_utf8_lossy(run).parse().unwrap_or(u128::MAX), run.len()),
        byte if byte.is_ascii_alphabetic() || !byte.is_ascii() => (Ordering::Greater, byte.into(), 0),
        byte => (Ordering::Less, byte.into(), 0),
    })
    .collect()
}
