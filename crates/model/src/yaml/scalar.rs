//! What a scalar means to kubectl.

use base64::Engine;
use serde_json::{Number, Value};

#[derive(Clone)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// The meaning of a scalar with no quotes and no tag.
    pub(super) fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.to_owned())),
        }
    }

    /// The meaning of a scalar tagged `!!name`. Unknown tags make text.
    pub(super) fn tagged(name: &str, text: &str) -> Result<Self, String> {
        match (name, Self::plain(text)) {
            ("binary", _) => {
                let bytes = base64::engine::general_purpose::STANDARD
                    .decode(text.replace(['\n', '\r'], ""))
                    .map_err(|_| "a !!binary value is not base64")?;
                Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned()))
            }
            ("float", Self::Integer(integer)) => Ok(Self::Float(integer as f64)),
            ("null", scalar @ Self::Null)
            | ("bool", scalar @ Self::Bool(_))
            | ("int", scalar @ Self::Integer(_))
            | ("float", scalar @ Self::Float(_)) => Ok(scalar),
            ("null" | "bool" | "int" | "float", _) => Err(format!("the value does not fit its tag !!{name}")),
            _ => Ok(Self::Text(text.to_owned())),
        }
    }

    pub(super) fn into_value(self) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Float(value) => json_number(value).ok_or("JSON has no infinity or NaN; quote the value")?.into(),
            Self::Text(value) => value.into(),
        })
    }

    /// Keys are resolved like values and then printed, so `on` becomes `true` and `010` becomes `8`.
    pub(super) fn into_key(self) -> Result<String, &'static str> {
        match self {
            Self::Null => Err("a key is null or empty"),
            Self::Bool(key) => Ok(key.to_string()),
            Self::Integer(key) => Ok(key.to_string()),
            Self::Float(key) => Ok(float_key(key as f32)),
            Self::Text(key) => Ok(key),
        }
    }
}

/// A whole number is an integer once Go has printed it and the API server has read it.
pub(super) fn json_number(float: f64) -> Option<Number> {
    float.to_string().parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(float))
}

fn number(text: &str) -> Option<Scalar> {
    let digits = match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => text.replace('_', ""),
        // After a leading dot, an underscore counts only between digits.
        b'.' if text.match_indices('_').all(|(at, _)| between_digits(text.as_bytes(), at)) => text.replace('_', ""),
        _ => return None,
    };
    integer(&digits).or_else(|| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

fn between_digits(text: &[u8], at: usize) -> bool {
    [at - 1, at + 1].iter().all(|&beside| text.get(beside).is_some_and(u8::is_ascii_digit))
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { i128::from(magnitude) };
    match i64::try_from(value) {
        Ok(value) => Some(Scalar::Integer(value)),
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// Go's shortest `%g` form of a 32-bit float.
fn float_key(key: f32) -> String {
    let scientific = format!("{key:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => key.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if key.is_nan() => ".nan".to_owned(),
        None if key > 0.0 => ".inf".to_owned(),
        None => "-.inf".to_owned(),
    }
}
