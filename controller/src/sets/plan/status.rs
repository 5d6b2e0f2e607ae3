//! A set's `status`. Its conditions have Argo CD's words, so that a takeover changes nothing.

use argosy_model::json::items;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rollout::{Progress, Rollout, Standing, Standings};
use crate::sets::family::Children;

/// For the two long lists together, and for those with the rest of the set. All of it must fit in 1.5 MB.
const LIST_BYTES: usize = 900 << 10;
const SET_BYTES: usize = 1200 << 10;
const MESSAGE_CHARS: usize = 16 << 10;
const HELD: &str = "DeletionsHeld";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::sets) struct Problem {
    pub(in crate::sets) reason: Reason,
    pub(in crate::sets) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sets) enum Reason {
    Parameters,
    Template,
    Validation,
    Create,
    Update,
    Delete,
    Sync,
}

impl Reason {
    pub(in crate::sets) fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Parameters => "ApplicationGenerationFromParamsError",
            Self::Template => "RenderTemplateParamsError",
            Self::Validation => "ApplicationValidationError",
            Self::Create => "CreateApplicationError",
            Self::Update => "UpdateApplicationError",
            Self::Delete => "DeleteApplicationError",
            Self::Sync => "SyncApplicationError",
        }
    }
}

pub(in crate::sets) struct Findings<'a> {
    pub(in crate::sets) namespace: &'a str,
    pub(in crate::sets) children: &'a Children,
    pub(in crate::sets) problems: &'a [Problem],
    /// Why deletions are held.
    pub(in crate::sets) held: Option<&'a str>,
    pub(in crate::sets) rollout: Option<&'a Rollout>,
    /// If not, what is stored about it stays.
    pub(in crate::sets) is_rollout_known: bool,
    /// By the set's spec and metadata.
    pub(in crate::sets) bytes_taken: usize,
    /// Zero sets no limit.
    pub(in crate::sets) most_listed: usize,
}

pub(in crate::sets) fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Since when deletions are held, and why.
pub(in crate::sets) fn hold(status: &Value) -> Option<(Timestamp, &str)> {
    let held = Some(condition(status, HELD)).filter(|held| held["status"] == "True")?;
    Some((Timestamp::deserialize(&held["lastTransitionTime"]).ok()?, held["message"].as_str()?))
}

pub(in crate::sets) fn standings(status: &Value) -> Standings {
    let stored = items(&status["applicationStatus"]).iter().filter_map(|item| Standing::deserialize(item).ok());
    stored.map(|standing| (standing.application.clone(), standing)).collect()
}

pub(in crate::sets) fn next(stored: &Value, found: &Findings, now: Timestamp) -> Value {
    let conditions = conditions(stored, found, now);
    let health = [
        ("ErrorOccurred", "Degraded"),
        (HELD, "Suspended"),
        ("RolloutProgressing", "Progressing"),
        ("ResourcesUpToDate", "Healthy"),
    ];
    let health = health.into_iter().find_map(|(kind, health)| {
        let condition = conditions.iter().find(|it| it["type"] == kind && it["status"] == "True")?;
        Some(json!({"status": health, "message": condition["message"]}))
    });
    let resources = found.children.iter().map(|(name, child)| {
        let mut resource = json!({
            "group": "argoproj.io", "version": "v1alpha1", "kind": "Application", "namespace": found.namespace, "name": name,
            "health": {},
        });
        if child.has_status {
            (resource["status"], resource["health"]["status"]) = (json!(child.sync), json!(child.health));
        }
        resource
    });
    let has_standings = found.rollout.is_some() || stored["applicationStatus"].is_array();
    let room = LIST_BYTES.min(SET_BYTES.saturating_sub(found.bytes_taken)) / if has_standings { 2 } else { 1 };
    // Where not all fit, those that are not through say the most.
    let mut standings: Vec<_> = found.rollout.iter().flat_map(|rollout| rollout.standings.values()).collect();
    standings.sort_by_key(|standing| standing.status == Progress::Healthy);
    let mut standings = bounded(standings.into_iter().map(|standing| json!(standing)), found.most_listed, room);
    standings.sort_by(|a, b| a["application"].as_str().cmp(&b["application"].as_str()));
    let or_null = |list: Vec<Value>| (!list.is_empty()).then_some(list);
    let mut status = json!({
        "conditions": conditions,
        "health": health,
        "resources": or_null(bounded(resources, found.most_listed, room)),
        "resourcesCount": Some(found.children.len()).filter(|count| *count > 0),
        "applicationStatus": or_null(standings),
    });
    // Argo CD keeps them in no order.
    let is_same = |rollout: &Rollout| rollout.standings == self::standings(stored);
    if !found.is_rollout_known || found.rollout.is_some_and(is_same) {
        status["applicationStatus"] = stored["applicationStatus"].clone();
    }
    status
}

fn bounded(list: impl Iterator<Item = Value>, most: usize, room: usize) -> Vec<Value> {
    let mut bytes = 0;
    let fits = |item: &Value| {
        bytes += item.to_string().len();
        bytes <= room
    };
    list.take(if most == 0 { usize::MAX } else { most }).take_while(fits).collect()
}

/// In the order of their types.
fn conditions(stored: &Value, found: &Findings, now: Timestamp) -> Vec<Value> {
    let make = |kind, holds: bool, reason: &str, message: &str| {
        let (old, status) = (condition(stored, kind), if holds { "True" } else { "False" });
        let is_same = old["status"] == status && old["lastTransitionTime"].is_string();
        let time = if is_same { old["lastTransitionTime"].clone() } else { json!(now) };
        let message = format!("{message:.MESSAGE_CHARS$}");
        json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": time})
    };
    let mut all = Vec::new();
    match found.held {
        Some(message) => all.push(make(HELD, true, "DeletionBrake", message)),
        None if condition(stored, HELD).is_null() => {}
        None => all.push(make(HELD, false, "NothingHeld", "No deletions are held")),
    }
    let generated = make(
        "ParametersGenerated",
        true,
        "ParametersGenerated",
        "Successfully generated parameters for all Applications",
    );
    match found.problems {
        [] => {
            let (reason, message) = ("ApplicationSetUpToDate", "All applications have been generated successfully");
            let up_to_date = match found.held {
                None => make("ResourcesUpToDate", true, reason, message),
                Some(_) => make("ResourcesUpToDate", false, HELD, "Deletions wait for approval"),
            };
            all.extend([make("ErrorOccurred", false, reason, message), generated, up_to_date]);
        }
        [Problem { reason, message }, more @ ..] => {
            let message =
                if more.is_empty() { message.clone() } else { format!("{message} (and {} more)", more.len()) };
            let failed = |kind| make(kind, false, "ErrorOccurred", &message);
            let generated = if matches!(reason, Reason::Parameters | Reason::Template) {
                failed("ParametersGenerated")
            } else {
                generated
            };
            all.extend([make("ErrorOccurred", true, reason.name(), &message), generated, failed("ResourcesUpToDate")]);
        }
    }
    all.extend(found.rollout.map(|rollout| match rollout.step {
        Some(step) => make(
            "RolloutProgressing",
            true,
            "ApplicationSetModified",
            &format!("ApplicationSet is performing rollout of step {}", step + 1),
        ),
        None => {
            make("RolloutProgressing", false, "ApplicationSetRolloutComplete", "ApplicationSet Rollout has completed")
        }
    }));
    all.extend(
        Some(condition(stored, "RolloutProgressing")).filter(|it| !found.is_rollout_known && !it.is_null()).cloned(),
    );
    all
}
