//! Kinds that wait for the cluster to provide something: an address, a volume or an API.

use argosy_model::status::Health;
use argosy_model::status::HealthCode::{Degraded, Progressing, Unknown};
use serde_json::Value;

use super::{condition, conditions, health, healthy, holds};
use crate::fields::{items, text};

pub(super) fn load_balancer(object: &Value) -> Health {
    match items(&object["status"]["loadBalancer"]["ingress"]) {
        [] => health(Progressing, "Waiting for an address"),
        _ => healthy(),
    }
}

pub(super) fn volume_claim(object: &Value) -> Health {
    match text(&object["status"]["phase"]) {
        "Bound" => healthy(),
        "Pending" => health(Progressing, "Waiting for a volume"),
        "Lost" => health(Degraded, "The volume is lost"),
        _ => health(Unknown, ""),
    }
}

pub(super) fn api_service(object: &Value) -> Health {
    match condition(object, "Available") {
        Some(available) if available["status"] == "True" => healthy(),
        Some(other) => health(Progressing, format!("{}: {}", text(&other["reason"]), text(&other["message"]))),
        None => health(Progressing, "Waiting for the API server's first check"),
    }
}

pub(super) fn definition(object: &Value) -> Health {
    let decisive = |condition: &Value| {
        let message = text(&condition["message"]);
        match (text(&condition["type"]), text(&condition["status"])) {
            ("Terminating", "True") => Some(health(Progressing, "Pending deletion")),
            ("NamesAccepted", "False") => Some(health(Degraded, format!("Its names were refused: {message}"))),
            ("NonStructuralSchema", "True") => {
                Some(health(Degraded, format!("Its schema is not structural: {message}")))
            }
            ("Established", "False") if condition["reason"] == "Installing" => {
                Some(health(Progressing, "Being installed"))
            }
            _ => None,
        }
    };
    conditions(object).iter().find_map(decisive).unwrap_or_else(|| match holds(object, "Established") {
        Some(_) => healthy(),
        None if conditions(object).is_empty() => health(Progressing, "Being installed"),
        None => health(Degraded, "It is not established"),
    })
}
