//! A set's decisions, as pure functions.

pub(super) mod brake;
pub(super) mod rollout;
pub(super) mod status;
#[cfg(test)]
mod tests;
pub(super) mod update;

use std::collections::{BTreeMap, BTreeSet};

use argosy_generators::Generated;
use argosy_generators::set::Strategy;
use argosy_kubernetes::control::Config;
use argosy_model::application::Destination;
use serde::Deserialize;
use serde_json::Value;

/// The Applications that a set should have.
#[derive(Default, PartialEq)]
pub(super) struct Desired {
    pub(super) applications: BTreeMap<String, Wanted>,
    pub(super) rejected: BTreeSet<String>,
}

#[derive(Default, PartialEq)]
pub(super) struct Wanted {
    json: Box<str>,
    project: String,
    destination: Destination,
    /// In a RollingSync.
    step: Option<usize>,
    pub(super) prunes: bool,
}

impl Desired {
    /// A RollingSync does the syncing itself, so it turns automated syncs off.
    pub(super) fn new(Generated { applications, rejected }: Generated, strategy: &Strategy) -> Self {
        let wanted = |json: &str| {
            let mut app: Value = serde_json::from_str(json).unwrap_or_default();
            let mut prunes = false;
            if let Some(automated) =
                app.pointer_mut("/spec/syncPolicy/automated").filter(|_| !strategy.steps().is_empty())
            {
                prunes = automated["prune"] == true && automated["enabled"] != false;
                automated["enabled"] = false.into();
            }
            Wanted {
                json: app.to_string().into(),
                project: app["spec"]["project"].as_str().unwrap_or_default().to_owned(),
                destination: Destination::deserialize(&app["spec"]["destination"]).unwrap_or_default(),
                step: step_of(&app, strategy),
                prunes,
            }
        };
        Self { applications: applications.into_iter().map(|(name, json)| (name, wanted(&json))).collect(), rejected }
    }
}

pub(super) fn step_of(app: &Value, strategy: &Strategy) -> Option<usize> {
    strategy.step_of(&BTreeMap::deserialize(&app["metadata"]["labels"]).unwrap_or_default())
}

impl Wanted {
    pub(super) fn object(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Why it is neither created nor updated.
    pub(super) fn objection(&self, config: &Config) -> Option<String> {
        if config.project(&self.project).is_err() {
            return Some(format!("application references project {} which does not exist", self.project));
        }
        config
            .clusters
            .resolve(&self.destination)
            .err()
            .map(|error| format!("application destination spec is invalid: {error}"))
    }
}
