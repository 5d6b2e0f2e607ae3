//! Values as Go's `fmt` prints them.

use std::fmt::{self, Write};
use std::iter::Peekable;
use std::str::Chars;

use super::budget::check_text;
use super::functions::format_time;
use super::value::Value;

/// The verb `%v`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("<nil>"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(number) | Self::Long(number) => write!(f, "{number}"),
            Self::Float(number) => f.write_str(&shortest(*number, -4..6)),
            Self::Text(text) => f.write_str(text),
            Self::List(_) | Self::Map(_) => f.write_str(&collection(self, Self::to_string)),
            Self::Time(time) => f.write_str(&format_time("2006-01-02 15:04:05.999999999 -0700 MST", time)),
            Self::Version(version) => write!(f, "{version}"),
        }
    }
}

fn collection(value: &Value, print: impl Fn(&Value) -> String) -> String {
    match value {
        Value::List(items) => format!("[{}]", items.iter().map(print).collect::<Vec<_>>().join(" ")),
        Value::Map(map) => {
            let entry = |(key, item): (&String, _)| format!("{}:{}", print(&key.as_str().into()), print(item));
            format!("map[{}]", map.fields.borrow().iter().map(entry).collect::<Vec<_>>().join(" "))
        }
        other => print(other),
    }
}

/// The fewest digits that identify `number`, with an exponent unless that would lie in `plain`.
pub(super) fn shortest(number: f64, plain: std::ops::Range<i32>) -> String {
    if !number.is_finite() {
        return if number.is_nan() {
            "NaN"
        } else if number > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        }
        .to_owned();
    }
    let (scientific, exponent) = scientific(number, None);
    if plain.contains(&exponent) { number.to_string() } else { scientific }
}

fn scientific(number: f64, precision: Option<usize>) -> (String, i32) {
    let text = precision.map_or_else(|| format!("{number:e}"), |digits| format!("{number:.digits$e}"));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    (format!("{mantissa}e{exponent:+03}"), exponent)
}

/// A Go string literal.
pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let is_hidden = c.is_control()
            || (c.is_whitespace() && c != ' ')
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}');
        match "\"\\\x07\x08\x0c\n\r\t\x0b".find(c) {
            Some(at) => quoted.extend(['\\', char::from(b"\"\\abfnrtv"[at])]),
            None if is_hidden && c.is_ascii() => _ = write!(quoted, "\\x{:02x}", u32::from(c)),
            None if is_hidden => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
            None => quoted.push(c),
        }
    }
    quoted + "\""
}

/// `print`: a space stands between two operands if neither is text.
pub(super) fn print(values: &[Value]) -> String {
    let mut output = String::new();
    for (index, value) in values.iter().enumerate() {
        let is_spaced = index > 0 && value.as_text().is_none() && values[index - 1].as_text().is_none();
        write!(output, "{}{value}", if is_spaced { " " } else { "" }).ok();
    }
    output
}

pub(super) fn printf(format: &str, values: &[Value]) -> Result<String, String> {
    let (mut output, mut chars) = (String::new(), format.chars().peekable());
    let (mut next, mut is_reordered) = (0, false);
    while let Some(c) = chars.next() {
        if c != '%' {
            output.push(c);
            continue;
        }
        let flags: String = std::iter::from_fn(|| chars.next_if(|c| "+-# 0".contains(*c))).collect();
        let mut size = |chars: &mut Peekable<Chars>| match chars.next_if_eq(&'*') {
            None => number(chars),
            Some(_) => {
                next += 1;
                values.get(next - 1)?.to_string().parse().ok()
            }
        };
        let width = size(&mut chars).unwrap_or(0);
        let precision = chars.next_if_eq(&'.').map(|_| size(&mut chars).unwrap_or(0));
        if width.max(precision.unwrap_or(0)) > 1000 {
            return Err("a width or precision is over 1000".to_owned());
        }
        if chars.next_if_eq(&'[').is_some() {
            let position = number(&mut chars).filter(|_| chars.next() == Some(']')).and_then(|n| n.checked_sub(1));
            (next, is_reordered) = (position.ok_or("bad argument index")?, true);
        }
        match (chars.next(), values.get(next)) {
            (None, _) => output.push_str("%!(NOVERB)"),
            (Some('%'), _) => output.push('%'),
            (Some(verb), None) => _ = write!(output, "%!{verb}({})", if is_reordered { "BADINDEX" } else { "MISSING" }),
            (Some(verb), Some(value)) => {
                check_text(count(value).saturating_mul(width + precision.unwrap_or(0)))?;
                output.push_str(&Directive { flags, width, precision, verb }.print(value));
                next += 1;
            }
        }
        check_text(output.len())?;
    }
    if !is_reordered && next < values.len() {
        write!(output, "%!(EXTRA {})", values[next..].iter().map(typed).collect::<Vec<_>>().join(", ")).ok();
    }
    Ok(output)
}

fn number(chars: &mut Peekable<Chars>) -> Option<usize> {
    std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect::<String>().parse().ok()
}

fn count(value: &Value) -> usize {
    match value {
        Value::List(items) => items.iter().map(count).sum(),
        Value::Map(map) => map.fields.borrow().values().map(|item| 1 + count(item)).sum(),
        _ => 1,
    }
}

fn typed(value: &Value) -> String {
    if *value == Value::Nil { value.to_string() } else { format!("{}={value}", value.type_name()) }
}

struct Directive {
    flags: String,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

impl Directive {
    fn print(&self, value: &Value) -> String {
        let body = match (value, self.verb) {
            (_, 'T') => Some(value.type_name().to_owned()),
            (Value::List(_) | Value::Map(_), _) => {
                return collection(value, |item| if *item == Value::Nil { item.to_string() } else { self.print(item) });
            }
            (Value::Nil, 'v') | (Value::Bool(_), 'v' | 't') => Some(value.to_string()),
            (Value::Int(number) | Value::Long(number), _) => self.integer(*number),
            (Value::Float(number), _) => self.float(*number),
            (Value::Text(_) | Value::Time(_) | Value::Version(_), _) => self.text(&value.to_string()),
            _ => None,
        };
        let Some(body) = body else {
            let plain = Self { flags: self.flags.clone(), verb: 'v', ..*self };
            return match value {
                Value::Nil => format!("%!{}(<nil>)", self.verb),
                _ => format!("%!{}({}={})", self.verb, value.type_name(), plain.print(value)),
            };
        };
        let padding = self.width.saturating_sub(body.chars().count());
        if self.flags.contains('-') {
            body + &" ".repeat(padding)
        } else if self.flags.contains('0') {
            let has_sign = value.as_text().is_none() && body.starts_with(['-', '+']);
            let (sign, digits) = body.split_at(has_sign.into());
            format!("{sign}{}{digits}", "0".repeat(padding))
        } else {
            " ".repeat(padding) + &body
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let forced = ["+", " "].into_iter().find(|sign| self.verb != 'v' && self.flags.contains(sign));
        if is_negative { "-" } else { forced.unwrap_or_default() }
    }

    fn integer(&self, number: i64) -> Option<String> {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.verb {
            'd' | 'v' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'U' => return Some(format!("U+{size:04X}")),
            'c' => return Some(char::from_u32(number.try_into().ok()?)?.to_string()),
            'q' => return Some(format!("{:?}", char::from_u32(number.try_into().ok()?)?)),
            _ => return None,
        };
        let prefix = if self.flags.contains('#') { prefix } else { "" };
        Some(format!("{}{prefix}{digits:0>1$}", self.sign(number < 0), self.precision.unwrap_or(0)))
    }

    fn float(&self, number: f64) -> Option<String> {
        let size = number.abs();
        let digits = match (self.verb.to_ascii_lowercase(), self.precision) {
            ('f', precision) => format!("{size:.0$}", precision.unwrap_or(6)),
            ('e', precision) => scientific(size, precision.or(Some(6))).0,
            ('g' | 'v', None) => shortest(size, -4..6),
            ('g' | 'v', Some(digits)) => {
                let digits = digits.max(1);
                shortest(scientific(size, Some(digits - 1)).0.parse().ok()?, -4..digits.try_into().ok()?)
            }
            _ => return None,
        };
        let digits = if self.verb.is_uppercase() { digits.to_uppercase() } else { digits };
        Some(format!("{}{digits}", self.sign(number < 0.0)))
    }

    fn text(&self, text: &str) -> Option<String> {
        let text: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        match self.verb {
            'v' if self.flags.contains('#') => Some(quote(&text)),
            's' | 'v' => Some(text),
            'q' => Some(quote(&text)),
            'x' => Some(data_encoding::HEXLOWER.encode(text.as_bytes())),
            'X' => Some(data_encoding::HEXUPPER.encode(text.as_bytes())),
            _ => None,
        }
    }
}
