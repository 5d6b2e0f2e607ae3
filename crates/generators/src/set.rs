//! The ApplicationSet resource. Generators stay JSON here, since one may be a template until another has run.

use std::collections::BTreeMap;
use std::sync::Arc;

use argosy_model::application::{AppKey, Metadata};
use argosy_model::settings::SetPolicy;
use serde::Deserialize;
use serde_json::Value;

use crate::json::read;

#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationSet {
    pub metadata: Metadata,
    /// An error names what is malformed or unknown.
    pub spec: Result<Arc<Spec>, String>,
    pub status: Value,
    /// About how large it is stored, without its status.
    pub bytes: usize,
}

impl ApplicationSet {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        Self::from_value(serde_json::from_slice(json).map_err(|error| error.to_string())?)
    }

    /// Fails only on bad metadata, so that any other fault can be reported on the set itself.
    pub fn from_value(mut object: Value) -> Result<Self, String> {
        let bytes =
            [&object["spec"], &object["metadata"]["annotations"]].iter().map(|part| part.to_string().len()).sum();
        let mut take = |field| object.get_mut(field).map(Value::take).unwrap_or_default();
        Ok(Self {
            metadata: read(take("metadata"), "metadata")?,
            spec: read(take("spec"), "spec"),
            status: take("status"),
            bytes,
        })
    }

    pub fn key(&self) -> AppKey {
        AppKey { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    /// Required: an empty list deletes every Application, and must not be what a slip of the pen means.
    pub(crate) generators: Option<Vec<Value>>,
    pub(crate) template: Value,
    pub(crate) template_patch: Option<String>,
    pub(crate) go_template: bool,
    pub(crate) go_template_options: Vec<String>,
    /// Nested selectors always apply, as in Argo CD since 3.0.
    apply_nested_selectors: bool,
    pub sync_policy: SyncPolicy,
    pub strategy: Strategy,
    pub preserved_fields: PreservedFields,
    pub ignore_application_differences: Vec<IgnoredDifference>,
}

impl Spec {
    pub fn generators(&self) -> &[Value] {
        self.generators.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SyncPolicy {
    pub applications_sync: Option<SetPolicy>,
    pub(crate) preserve_resources_on_deletion: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct PreservedFields {
    pub annotations: Vec<String>,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct IgnoredDifference {
    /// Empty for every Application.
    pub name: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(rename = "type")]
    kind: StrategyKind,
    rolling_sync: RollingSync,
    deletion_order: DeletionOrder,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
enum StrategyKind {
    #[default]
    #[serde(alias = "")]
    AllAtOnce,
    RollingSync,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
enum DeletionOrder {
    #[default]
    #[serde(alias = "")]
    AllAtOnce,
    #[serde(alias = "reverse")]
    Reverse,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct RollingSync {
    steps: Vec<Step>,
}

impl Strategy {
    /// Empty unless this is a RollingSync.
    pub fn steps(&self) -> &[Step] {
        if self.kind == StrategyKind::RollingSync { &self.rolling_sync.steps } else { &[] }
    }

    /// The first step that selects an Application with these labels.
    pub fn step_of(&self, labels: &BTreeMap<String, String>) -> Option<usize> {
        self.steps().iter().position(|step| step.match_expressions.iter().all(|expression| expression.holds(labels)))
    }

    pub fn deletes_in_reverse(&self) -> bool {
        self.deletion_order == DeletionOrder::Reverse && !self.steps().is_empty()
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Step {
    match_expressions: Vec<Expression>,
    max_update: Option<MaxUpdate>,
}

impl Step {
    /// How many of the step's `total` Applications may be updating at once.
    pub fn max_update(&self, total: usize) -> usize {
        match self.max_update {
            None => total,
            Some(MaxUpdate::Count(count)) => count,
            Some(MaxUpdate::Percent(percent)) => (total.saturating_mul(percent) / 100).max(percent.min(1)),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "Value")]
enum MaxUpdate {
    Count(usize),
    Percent(usize),
}

impl TryFrom<Value> for MaxUpdate {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let parsed = text.strip_suffix('%').map_or(text.parse().map(Self::Count), |it| it.parse().map(Self::Percent));
        parsed.map_err(|_| "expected a count or a percentage")
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
enum Operator {
    In,
    NotIn,
}

impl Expression {
    fn holds(&self, labels: &BTreeMap<String, String>) -> bool {
        labels.get(&self.key).is_some_and(|label| self.values.contains(label)) == (self.operator == Operator::In)
    }
}
