//! Kubernetes label selectors.

use std::collections::BTreeMap;
use std::str::FromStr;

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

/// As `kubectl -l` takes it, but a blank one is refused: a script's unset variable must not mean "all".
impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = c == '(' || is_in_list && c != ')';
            c == ',' && !is_in_list
        });
        let parse = |term: &str| {
            Requirement::parse(term.trim())
                .ok_or_else(|| format!("{term:?} is not KEY, !KEY, KEY=VALUE, KEY!=VALUE or KEY [not]in (VALUES)"))
        };
        Ok(Self { match_expressions: terms.map(parse).collect::<Result<_, _>>()?, ..Self::default() })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, operator, values) = if let Some((start, list)) = term.split_once('(') {
            let operator = match start.trim_end().rsplit_once(' ')? {
                (key, "in") => (key, Operator::In),
                (key, "notin") => (key, Operator::NotIn),
                _ => return None,
            };
            (operator.0, operator.1, list.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Operator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, Vec::new())
        } else {
            (term, Operator::Exists, Vec::new())
        };
        let is_plain = |word: &str| word.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        (!key.trim().is_empty() && is_plain(key) && values.iter().copied().all(is_plain)).then(|| Self {
            key: key.trim().to_owned(),
            operator,
            values: values.iter().map(|value| Text(value.trim().to_owned())).collect(),
        })
    }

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
    fn the_text_form_is_kubectls() {
        let labels = [("tier".into(), "1".into()), ("a.io/team".into(), "web".into())].into();
        for (text, expected) in [
            ("a.io/team=web, tier in (2, 1),!frozen", Some(true)),
            ("tier==1,env!=prod,tier", Some(true)),
            ("tier notin (1,2)", Some(false)),
            ("tier=", Some(false)),
            ("", None),
            ("tier=1,", None),
            ("tier in (1", None),
            ("tier of (1)", None),
            ("tier>1", None),
        ] {
            assert_eq!(text.parse::<LabelSelector>().ok().map(|it| it.matches(&labels)), expected, "{text}");
        }
    }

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
