//! Kubernetes label selectors.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::scalar::Text;

/// The empty selector matches everything.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: BTreeMap<String, Text>,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(&value.0))
            && self.match_expressions.iter().all(|requirement| requirement.holds(labels.get(&requirement.key)))
    }
}

impl Requirement {
    fn holds(&self, label: Option<&String>) -> bool {
        let listed = self.values.iter().any(|value| label == Some(&value.0));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_and_every_operator() {
        let labels = [("tier".into(), "1".into())].into();
        let expression =
            |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["1"]}]});
        for (selector, expected) in [
            (json!({}), true),
            (json!({"matchLabels": {"tier": 1}}), true),
            (json!({"matchLabels": {"tier": "1", "env": "prod"}}), false),
            (expression("tier", "In"), true),
            (expression("env", "In"), false),
            (expression("tier", "NotIn"), false),
            (expression("env", "NotIn"), true),
            (expression("env", "Exists"), false),
            (expression("env", "DoesNotExist"), true),
        ] {
            assert_eq!(LabelSelector::deserialize(&selector).unwrap().matches(&labels), expected, "{selector}");
        }
    }
}
