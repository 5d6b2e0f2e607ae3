//! Conversions and arithmetic. What is no number counts as zero.

use super::{ANY, Call, Function, Outcome, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("int", 1..=1, |a| Ok(Value::Int(to_integer(&a[0])))),
    Function("int64", 1..=1, |a| Ok(Value::Long(to_integer(&a[0])))),
    Function("float64", 1..=1, |a| Ok(Value::Float(to_float(&a[0])))),
    Function("atoi", 1..=1, |a| Ok(Value::Int(a.text(0)?.parse().unwrap_or(0)))),
    Function("toDecimal", 1..=1, |a| Ok(Value::Long(i64::from_str_radix(&a[0].to_string(), 8).unwrap_or(0)))),
    Function("add", 0..=ANY, |a| integers(a, i64::wrapping_add)),
    Function("add1", 1..=1, |a| Ok(Value::Long(to_integer(&a[0]).wrapping_add(1)))),
    Function("sub", 2..=2, |a| integers(a, i64::wrapping_sub)),
    Function("mul", 1..=ANY, |a| integers(a, i64::wrapping_mul)),
    Function("div", 2..=2, |a| divide(a, i64::checked_div)),
    Function("mod", 2..=2, |a| divide(a, i64::checked_rem)),
    Function("max biggest", 1..=ANY, |a| integers(a, i64::max)),
    Function("min", 1..=ANY, |a| integers(a, i64::min)),
    Function("addf", 0..=ANY, |a| floats(a, add)),
    Function("add1f", 1..=1, |a| Ok(Value::Float(add(to_float(&a[0]), 1.0)))),
    Function("subf", 1..=ANY, |a| floats(a, |x, y| add(x, -y))),
    Function("mulf", 1..=ANY, |a| floats(a, |x, y| rounded(x * y, decimals(x) + decimals(y)))),
    Function("divf", 1..=ANY, |a| floats(a, |x, y| quotient(x, y).unwrap_or(x / y))),
    Function("maxf", 1..=ANY, |a| floats(a, f64::max)),
    Function("minf", 1..=ANY, |a| floats(a, f64::min)),
    Function("ceil", 1..=1, |a| Ok(Value::Float(to_float(&a[0]).ceil()))),
    Function("floor", 1..=1, |a| Ok(Value::Float(to_float(&a[0]).floor()))),
    Function("round", 2..=3, |a| {
        let scale = 10_f64.powf(a.int(1)? as f64);
        let scaled = to_float(&a[0]) * scale;
        let goes_up = scaled.fract() >= a.get(2).map_or(0.5, to_float);
        Ok(Value::Float(if goes_up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
];

pub(super) fn to_integer(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Long(number) => *number,
        Value::Text(text) => parse_integer(text).unwrap_or(0),
        other => to_float(other) as i64,
    }
}

/// A Go literal, so that a leading zero means octal. A fraction of zeros is allowed.
fn parse_integer(text: &str) -> Option<i64> {
    let is_zeros = |fraction: &str| !fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0');
    let text = text.split_once('.').filter(|(_, fraction)| is_zeros(fraction)).map_or(text, |(whole, _)| whole);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).replace('_', "").to_ascii_lowercase();
    let prefixed = |(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix));
    let (digits, radix) =
        [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)].into_iter().find_map(prefixed).unwrap_or((&digits, 10));
    i64::from_str_radix(&format!("{}{digits}", if text.starts_with('-') { '-' } else { '+' }), radix).ok()
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Int(number) | Value::Long(number) => *number as f64,
        Value::Float(number) => *number,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        Value::Bool(true) => 1.0,
        _ => 0.0,
    }
}

fn integers(call: &Call, combine: fn(i64, i64) -> i64) -> Outcome {
    Ok(Value::Long(call.iter().map(to_integer).reduce(combine).unwrap_or(0)))
}

fn divide(call: &Call, divide: fn(i64, i64) -> Option<i64>) -> Outcome {
    Ok(Value::Long(divide(to_integer(&call[0]), to_integer(&call[1])).ok_or("division by zero")?))
}

fn floats(call: &Call, combine: fn(f64, f64) -> f64) -> Outcome {
    let result = call.iter().map(to_float).reduce(combine).unwrap_or(0.0);
    if result.is_finite() { Ok(Value::Float(result + 0.0)) } else { Err("the result is not a number".to_owned()) }
}

/// Sprig computes in decimal, so that 0.3 - 0.1 is 0.2. Rounding to the places that the result can have does the same.
fn add(x: f64, y: f64) -> f64 {
    rounded(x + y, decimals(x).max(decimals(y)))
}

/// To 16 places. `None` if that takes too many digits.
fn quotient(x: f64, y: f64) -> Option<f64> {
    let scaled = |number: f64, places: usize| {
        let digits: i128 = number.abs().to_string().replace('.', "").parse().ok()?;
        digits.checked_mul(10_i128.checked_pow(places.try_into().ok()?)?)
    };
    let (dividend, divisor) = (scaled(x, 16 + decimals(y))?, scaled(y, decimals(x))?);
    let size: f64 = format!("{}e-16", dividend.checked_add(divisor / 2)?.checked_div(divisor)?).parse().ok()?;
    Some(size.copysign(x / y))
}

fn decimals(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

fn rounded(number: f64, places: usize) -> f64 {
    format!("{number:.places$}").parse().unwrap_or(number)
}
