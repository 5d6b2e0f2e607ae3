//! The clusters that the status of some other resource lists.

use argosy_model::selector::LabelSelector;
use serde_json::{Value, json};

use super::Asker;
use crate::json::read;
use crate::query::DecisionQuery;

pub(super) async fn fetch(query: &DecisionQuery, asker: Asker<'_>) -> Result<Vec<Value>, String> {
    let selector: LabelSelector = read(query.label_selector.clone().into(), "labelSelector")?;
    if query.name.is_empty() == selector.is_empty() {
        return Err("give either name or labelSelector".to_owned());
    }
    let config = asker.outside.config_map(asker.control_namespace, &query.config_map_ref).await?;
    let setting = |key: &str| {
        let text = config.get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
        text.ok_or_else(|| format!("the ConfigMap {} has no {key}", query.config_map_ref))
    };
    let (plural, match_key, list_key) =
        (setting("kind")?, setting("matchKey")?, setting("statusListKey").unwrap_or("clusters"));
    let mut objects = asker.outside.list(setting("apiVersion")?, plural).await?;
    objects.retain(|object| match &object["metadata"] {
        metadata if selector.is_empty() => metadata["name"] == query.name,
        metadata => selector.matches(&read(metadata["labels"].clone(), "").unwrap_or_default()),
    });
    if objects.is_empty() {
        return Err(format!("none of the {plural} matches"));
    }
    objects.retain(|object| object["status"].as_object().is_some_and(|status| !status.is_empty()));
    // No decision yet is not a decision for no cluster.
    if objects.is_empty() {
        return Err(format!("none of the matching {plural} has a status yet"));
    }
    let mut items = Vec::new();
    for object in &objects {
        let decisions = object["status"][list_key].as_array();
        let decisions =
            decisions.ok_or_else(|| format!("status.{list_key} of {} is not a list", object["metadata"]["name"]))?;
        items.extend(decisions.iter().map(|decision| json!({"cluster": decision[match_key], "decision": decision})));
    }
    Ok(items)
}
