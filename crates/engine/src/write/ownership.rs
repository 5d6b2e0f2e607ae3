//! Rewrites `managedFields`, so that the next apply removes what server-side apply would otherwise leave.

use argosy_model::resource::ResourceKey;
use serde_json::{Value, json};

use super::field_set;
use crate::desired::LAST_APPLIED;
use crate::diff::owners::{FIELD_MANAGER, UNRECORDED, entries, is_our_apply};
use crate::fields::{items, text};
use crate::json::{counterpart, fields, map_mut};
use crate::kinds::is_built_in;

fn is_plain_update(entry: &Value) -> bool {
    entry["operation"] == "Update" && entry["subresource"].is_null()
}

fn is_client_side_apply(entry: &Value) -> bool {
    is_plain_update(entry) && [FIELD_MANAGER, "kubectl-client-side-apply"].contains(&text(&entry["manager"]))
}

/// Someone at a terminal, whose edit should not outlive the field's removal from git.
fn is_manual_edit(entry: &Value) -> bool {
    is_plain_update(entry) && (entry["manager"] == UNRECORDED || text(&entry["manager"]).starts_with("kubectl"))
}

fn ours(object: &Value) -> &Value {
    entries(object).iter().find(|entry| is_our_apply(entry)).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

fn shares(entry: &Value, set: &Value) -> bool {
    field_set::filter(&entry["fieldsV1"], set, true).is_some()
}

pub(crate) fn needs_migration(live: &Value) -> bool {
    let has_annotation = !live["metadata"]["annotations"][LAST_APPLIED].is_null();
    entries(live).iter().any(|entry| {
        is_client_side_apply(entry) && !entry["fieldsV1"].as_object().is_some_and(|set| set.keys().eq(["f:status"]))
            || is_manual_edit(entry) && (shares(entry, ours(live)) || has_annotation && entry["manager"] == UNRECORDED)
    })
}

/// Whether a dry-run gave up fields that only stayed because of a manager that a real sync would displace.
pub(crate) fn lingers(live: &Value, result: &Value) -> bool {
    field_set::filter(ours(live), ours(result), false).is_some_and(|released| {
        let displaced = |entry: &&Value| is_client_side_apply(entry) || is_manual_edit(entry);
        entries(result).iter().filter(displaced).any(|entry| shares(entry, &released))
    })
}

/// A JSON patch that gives us the fields of client-side applies, and of `also_from`, and makes us the only
/// owner of what we share with manual edits. Status is never taken: the next apply would erase it.
pub fn migration(live: &Value, also_from: Option<&str>) -> Option<Value> {
    let mut rewrite = Rewrite::new(live);
    for entry in &rewrite.others {
        let mut set = entry["fieldsV1"].clone();
        field_set::cut(&mut set, &["f:status".into()]);
        if is_client_side_apply(entry) || is_plain_update(entry) && entry["manager"].as_str() == also_from {
            field_set::add(&mut rewrite.ours, &set);
        } else if entry["manager"] == UNRECORDED
            && let Some(applied) = applied_client_side(live)
        {
            // It owns everything, including what the server generated.
            field_set::add(&mut rewrite.ours, &field_set::present_in(&set, &applied));
        }
    }
    for entry in &mut rewrite.others {
        if is_client_side_apply(entry) || is_manual_edit(entry) || entry["manager"].as_str() == also_from {
            entry["fieldsV1"] = field_set::filter(&entry["fieldsV1"], &rewrite.ours, false).unwrap_or(json!({}));
        }
    }
    rewrite.patch(live)
}

/// What the last client-side apply wrote: its manifest, and the annotation that holds it.
fn applied_client_side(live: &Value) -> Option<Value> {
    let mut applied: Value = serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()?;
    map_mut(map_mut(applied.as_object_mut()?, "metadata"), "annotations").insert(LAST_APPLIED.into(), "".into());
    Some(applied)
}

/// A JSON patch that gives us the live fields which cannot stand beside the manifest's, whoever owns them:
/// another probe handler, volume type or source of a variable, the default of another strategy, a renumbered port.
pub fn displacement(key: &ResourceKey, body: &Value, live: &Value) -> Option<Value> {
    let mut clashes = Vec::new();
    if is_built_in(&key.group) {
        find_clashes(body, live, "", &mut Vec::new(), &mut clashes);
    }
    let mut rewrite = Rewrite::new(live);
    for path in &clashes {
        rewrite.others.iter_mut().for_each(|entry| field_set::cut(&mut entry["fieldsV1"], path));
        field_set::add(&mut rewrite.ours, &field_set::single(path));
    }
    rewrite.patch(live)
}

/// `name` is that of the field, or of the list, that holds `wanted`.
fn find_clashes(wanted: &Value, live: &Value, name: &str, at: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    let below = |at: &[String], step: String| [at, &[step]].concat();
    if name == "ports" {
        found.extend(renumbered_ports(wanted, live).map(|key| below(at, format!("k:{key}"))));
        return;
    }
    for (index, item) in items(wanted).iter().enumerate().filter(|(_, item)| item["name"].is_string()) {
        if let Some(position) = counterpart(items(wanted), index, items(live)) {
            at.push(format!("k:{}", json!({"name": item["name"]})));
            find_clashes(item, &live[position], name, at, found);
            at.pop();
        }
    }
    for (field, value) in fields(live) {
        at.push(format!("f:{field}"));
        match wanted.get(field) {
            Some(wanted) => find_clashes(wanted, value, field, at, found),
            None if excludes(wanted, name, field) => found.push(at.clone()),
            None => {}
        }
        at.pop();
    }
}

/// Whether the manifest's map `name` has made a choice that rules out `field`.
fn excludes(wanted: &Value, name: &str, field: &str) -> bool {
    let one_of = |choices: &[&str]| choices.contains(&field) && choices.iter().any(|choice| !wanted[choice].is_null());
    match name {
        "strategy" | "updateStrategy" => {
            field == "rollingUpdate" && wanted["type"].as_str().is_some_and(|kind| kind != "RollingUpdate")
        }
        "livenessProbe" | "readinessProbe" | "startupProbe" | "postStart" | "preStop" => {
            one_of(&["exec", "httpGet", "tcpSocket", "grpc", "sleep"])
        }
        "env" => one_of(&["value", "valueFrom"]),
        "valueFrom" | "volumes" => field != "name" && fields(wanted).any(|(other, _)| other != "name"),
        _ => false,
    }
}

/// The keys of live ports that have the name of a wanted port, or like it none, but not its number.
fn renumbered_ports<'a>(wanted: &'a Value, live: &'a Value) -> impl Iterator<Item = Value> + 'a {
    let key = |port: &Value| {
        let number = if port["containerPort"].is_null() { "port" } else { "containerPort" };
        json!({number: port[number], "protocol": port["protocol"].as_str().unwrap_or("TCP")})
    };
    let clashes = move |port: &&Value| {
        let needs_name = port["containerPort"].is_null();
        let same_name = |other: &Value| other["name"] == port["name"] && (needs_name || port["name"].is_string());
        items(wanted).iter().any(same_name) && !items(wanted).iter().any(|other| key(other) == key(port))
    };
    items(live).iter().filter(clashes).map(key)
}

struct Rewrite {
    ours: Value,
    others: Vec<Value>,
}

impl Rewrite {
    fn new(live: &Value) -> Self {
        let others = entries(live).iter().filter(|entry| !is_our_apply(entry)).cloned().collect();
        Self { ours: Some(ours(live)).filter(|set| set.is_object()).cloned().unwrap_or(json!({})), others }
    }

    /// `None` if nothing changed. The patch holds only for this very version of the object.
    fn patch(self, live: &Value) -> Option<Value> {
        let unchanged = Self::new(live);
        if (&self.ours, &self.others) == (&unchanged.ours, &unchanged.others) {
            return None;
        }
        let mut own = entries(live).iter().find(|entry| is_our_apply(entry)).cloned().unwrap_or_else(|| {
            json!({"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"})
        });
        own["fieldsV1"] = self.ours;
        let all: Vec<_> = self.others.into_iter().filter(|entry| entry["fieldsV1"] != json!({})).chain([own]).collect();
        Some(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
            {"op": "add", "path": "/metadata/managedFields", "value": all},
        ]))
    }
}
