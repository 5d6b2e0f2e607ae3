//! Reads Prometheus's text format.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub(crate) fn samples(page: &str, metric: &str) -> Vec<Sample> {
    page.lines().filter_map(|line| sample(line.strip_prefix(metric)?)).collect()
}

/// `rest` follows the metric's name.
fn sample(mut rest: &str) -> Option<Sample> {
    let mut labels = BTreeMap::new();
    while let Some(pair) = rest.strip_prefix(['{', ',']) {
        let (name, quoted) = pair.split_once('=')?;
        // A label's escapes are a subset of JSON's.
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter();
        labels.insert(name.to_owned(), strings.next()?.ok()?);
        rest = &quoted[strings.byte_offset()..];
    }
    Some(Sample { labels, value: rest.trim_start_matches('}').strip_prefix(' ')?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_metric_is_read() {
        let page = "# TYPE calls counter\ncalls 2\ncalls_total 9\ncalls{a=\"x\",b=\"} \\\"y\\\",\"} 1.5\n";
        let labels = BTreeMap::from([("a".into(), "x".into()), ("b".into(), "} \"y\",".into())]);
        assert_eq!(
            samples(page, "calls"),
            [Sample { labels: BTreeMap::new(), value: 2.0 }, Sample { labels, value: 1.5 }]
        );
    }
}
