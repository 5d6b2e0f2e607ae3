//! The objects that a [`Config`] is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use argosy_model::cluster::Clusters;
use argosy_model::glob::NameList;
use argosy_model::project::{Project, Projects};
use argosy_model::repository::Repositories;
use argosy_model::secret::Secret;
use argosy_model::settings::{CONFIG_MAPS, ConfigMaps, SettingsReader};
use serde::Deserialize;

use super::Config;
use super::collection::Collection;
use crate::MirrorEvent;

const TLS_CERTS: &str = "argocd-tls-certs-cm";
const KNOWN_HOSTS: &str = "argocd-ssh-known-hosts-cm";

/// What one watch follows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    /// ConfigMaps are selected by name, since others in the namespace may be large or change all the time.
    ConfigMap(&'static str),
    Secrets,
    Projects,
}

impl Input {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        config_map_names().map(Self::ConfigMap).chain([Self::Secrets, Self::Projects])
    }
}

fn config_map_names() -> impl Iterator<Item = &'static str> {
    CONFIG_MAPS.into_iter().chain([TLS_CERTS, KNOWN_HOSTS])
}

type Data = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Inputs {
    /// Replaces the setting, unless it is empty.
    application_namespaces: NameList,
    config_maps: BTreeMap<&'static str, Collection<Data>>,
    secrets: Collection<Secret>,
    projects: Collection<Project>,
    settings: SettingsReader,
    reported: BTreeSet<String>,
}

impl Inputs {
    pub(super) fn new(application_namespaces: NameList) -> Self {
        Self { application_namespaces, ..Self::default() }
    }

    /// Returns whether anything changed that a snapshot is made from.
    pub(super) fn apply(&mut self, input: Input, event: MirrorEvent) -> bool {
        match input {
            Input::ConfigMap(name) => self.config_maps.entry(name).or_default().apply(event, parse_config_map),
            Input::Secrets => self.secrets.apply(event, |json| Secret::from_json(json).map(|s| (s.name.clone(), s))),
            Input::Projects => self.projects.apply(event, |json| Project::parse(json).map(|p| (p.name.clone(), p))),
        }
    }

    /// `None` until every input was listed.
    pub(super) fn snapshot(&mut self, previous: &Config) -> Option<Config> {
        let (secrets, stored_projects) = (self.secrets.by_name()?, self.projects.by_name()?);
        let mut maps = ConfigMaps::new();
        for name in config_map_names() {
            maps.extend(self.config_maps.get(name)?.by_name()?.clone());
        }

        let mut settings = self.settings.read(&maps);
        if !self.application_namespaces.is_empty() {
            settings.application_namespaces = self.application_namespaces.clone();
        }
        let mut clusters = Clusters::new(secrets.values(), settings.in_cluster_enabled);
        clusters.share_unchanged(&previous.clusters);
        let mut projects = Projects::new(stored_projects.values(), &settings.global_projects);
        projects.share_unchanged(&previous.projects);
        let known_hosts = maps.get(KNOWN_HOSTS).and_then(|data| data.get("ssh_known_hosts")).map_or("", String::as_str);
        let repositories =
            Repositories::new(secrets.values(), maps.get(TLS_CERTS).unwrap_or(&Data::new()), known_hosts);

        let absent_globals = (settings.global_projects.iter())
            .filter(|global| !stored_projects.contains_key(&global.project_name))
            .map(|global| format!("the global project {:?} does not exist", global.project_name));
        let problems = self.settings.problems().iter().chain(clusters.problems()).cloned().chain(absent_globals);
        self.report(problems.collect());

        Some(Config {
            namespace: previous.namespace.clone(),
            settings: shared(settings, &previous.settings),
            clusters: shared(clusters, &previous.clusters),
            repositories: shared(repositories, &previous.repositories),
            projects: shared(projects, &previous.projects),
        })
    }

    fn report(&mut self, problems: BTreeSet<String>) {
        for problem in problems.difference(&self.reported) {
            tracing::warn!(%problem, "bad configuration");
        }
        self.reported = problems;
    }
}

fn shared<T: PartialEq>(new: T, old: &Arc<T>) -> Arc<T> {
    if new == **old { Arc::clone(old) } else { Arc::new(new) }
}

fn parse_config_map(json: &[u8]) -> serde_json::Result<(String, Data)> {
    #[derive(Deserialize)]
    struct ConfigMap {
        metadata: Metadata,
        data: Option<Data>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        name: String,
    }
    let ConfigMap { metadata, data } = serde_json::from_slice(json)?;
    Ok((metadata.name, data.unwrap_or_default()))
}
