//! Which applications a command is about, by cluster and by label.

use std::collections::BTreeSet;

use anyhow::Context;
use argosy_kubernetes::control::Config;
use argosy_model::application::{Application, Destination};
use argosy_model::selector::LabelSelector;
use serde_json::Value;

pub(crate) struct Scope<'a> {
    config: &'a Config,
    /// Empty for all.
    pub(crate) servers: BTreeSet<&'a str>,
    selector: &'a LabelSelector,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(config: &'a Config, clusters: &[String], selector: &'a LabelSelector) -> anyhow::Result<Self> {
        let server = |given: &String| {
            let by_name = Destination { name: given.clone(), ..Destination::default() };
            let by_server = Destination { server: given.clone(), ..Destination::default() };
            let cluster = config.clusters.identify(&by_name).or(config.clusters.identify(&by_server));
            Ok(&*cluster
                .with_context(|| format!("--cluster: no single cluster has the name or server {given:?}"))?
                .server)
        };
        Ok(Self { config, servers: clusters.iter().map(server).collect::<anyhow::Result<_>>()?, selector })
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.servers.is_empty() && self.selector.is_empty()
    }

    pub(crate) fn covers(&self, app: &Application) -> bool {
        self.selector.matches(&app.metadata.labels)
            && (self.servers.is_empty() || self.servers.contains(self.config.cluster_key(&app.spec.destination)))
    }

    pub(crate) fn covers_outline(&self, outline: &Value) -> bool {
        Application::from_value(outline.clone()).is_ok_and(|app| self.covers(&app))
    }
}
