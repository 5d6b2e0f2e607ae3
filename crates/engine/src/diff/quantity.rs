//! Kubernetes quantities, which the server stores in a canonical form: `1000m` as `1`, `1024Mi` as `1Gi`.

use serde_json::Value;

/// Whether the server stores both as the same text. It keeps binary and decimal suffixes apart.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    parse(a).is_some_and(|a| Some(a) == parse(b))
}

pub(crate) fn thousandths(value: &Value) -> Option<i64> {
    parse(value)?.0.try_into().ok()
}

/// Thousandths, and whether the suffix is binary. Finer amounts, which the server rounds, give `None`.
fn parse(value: &Value) -> Option<(u128, bool)> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power = |suffixes: [&str; 7]| suffixes.iter().position(|each| *each == suffix).map(|power| power as u32);
    let (thousandths, binary) = match power(["m", "", "k", "M", "G", "T", "P"]) {
        Some(power) => (1000_u128.pow(power), false),
        None => (1000 * 1024_u128.pow(power(["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])?), true),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(thousandths)?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    scaled.is_multiple_of(divisor).then_some((scaled / divisor, binary))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn spellings_of_one_amount() {
        for (a, b, expected) in [
            (json!("1000m"), "1", true),
            (json!(0.5), "500m", true),
            (json!(2), "2", true),
            (json!("2000M"), "2G", true),
            (json!("1.5Gi"), "1536Mi", true),
            (json!("1Gi"), "1073741824", false),
            (json!("1Gi"), "1G", false),
            (json!("0.0001"), "1m", false),
            (json!("1e3"), "1k", false),
            (json!("lots"), "lots", false),
        ] {
            assert_eq!(super::same(&a, &json!(b)), expected, "{a} {b}");
        }
    }
}
