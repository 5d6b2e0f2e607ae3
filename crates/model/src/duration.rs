//! Durations as Go writes them: `90s`, `1h30m`, `1.5h`.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s, 5m or 1h30m")]
pub struct Error(String);

pub fn parse(text: &str) -> Result<Duration, Error> {
    sum(text.strip_prefix('+').unwrap_or(text)).ok_or_else(|| Error(text.to_owned()))
}

/// As [`parse`], but a bare number counts seconds, as it does in a retry's `backoff`.
pub fn parse_or_seconds(text: &str) -> Result<Duration, Error> {
    text.parse().map(Duration::from_secs).or_else(|_| parse(text))
}

fn sum(mut text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let is_digit = |c: char| c.is_ascii_digit() || c == '.';
    let mut seconds = 0.0;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !is_digit(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_digit).unwrap_or(rest.len()));
        seconds += number.parse::<f64>().ok()? * unit_seconds(unit)?;
        if rest.is_empty() {
            // Go counts nanoseconds in 63 bits. Staying below that also keeps deadlines from overflowing.
            return (seconds < i64::MAX as f64 / 1e9).then(|| Duration::from_secs_f64(seconds));
        }
        text = rest;
    }
}

fn unit_seconds(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations() {
        for (text, millis) in [("0", 0), ("3s", 3000), ("1h30m", 5_400_000), ("1.5m", 90_000), ("+250ms", 250)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "s", "-1s", "1d", "1 s", "1..2s", "1h5", "9999999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert_eq!(parse_or_seconds("5"), Ok(Duration::from_secs(5)));
    }
}
