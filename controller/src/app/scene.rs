//! Whether an application may be worked on at all, and with which project and cluster.

use std::sync::Arc;

use argosy_engine::problem::{Problem, ProblemKind};
use argosy_engine::project::{self, Windows};
use argosy_kubernetes::Client;
use argosy_kubernetes::control::Config;
use argosy_model::application::Application;
use argosy_model::cluster;
use argosy_model::project::Project;
use argosy_model::resource::ResourceKey;
use argosy_model::source::Source;
use jiff::Timestamp;

use super::App;
use crate::cluster::{Cluster, Clusters, View, Writer};
use crate::pen::Pen;

const MIGRATION_MANAGER: &str = "argocd.argoproj.io/client-side-apply-migration-manager";

pub(crate) struct Scene {
    pub(crate) config: Arc<Config>,
    pub(crate) project: Arc<Project>,
    pub(crate) registration: Arc<cluster::Cluster>,
    pub(crate) cluster: Arc<Cluster>,
    /// The application's name in tracking ids.
    pub(crate) instance: String,
}

impl App {
    pub(super) fn admit(&mut self, app: &Application) -> Result<Scene, Vec<Problem>> {
        let admitted = Scene::admit(&self.config, &self.shard.clusters, app);
        self.cluster = admitted.as_ref().ok().map(|scene| scene.cluster.clone());
        admitted.map_err(|reasons| {
            (self.following, self.view, self.orphans) = (None, None, None);
            reasons.into_iter().map(|reason| ProblemKind::InvalidSpecError.because(reason)).collect()
        })
    }

    /// For a deletion, in which the project is asked about each object.
    pub(super) fn admit_to_delete(&mut self, app: &Application) -> Result<Scene, String> {
        if let Some(reason) = &app.malformed {
            return Err(reason.clone());
        }
        let (project, registration) = locate(&self.config, app)?;
        project::permits_home(&project, &app.metadata.namespace, &self.config.namespace)?;
        let scene = Scene::enter(&self.config, &self.shard.clusters, app, project, registration)?;
        self.cluster = Some(scene.cluster.clone());
        Ok(scene)
    }
}

pub(super) fn locate(config: &Config, app: &Application) -> Result<(Arc<Project>, Arc<cluster::Cluster>), String> {
    let project = config.project(app.spec.project_name()).map_err(|error| error.to_string())?;
    let registration = config.clusters.resolve(&app.spec.destination).map_err(|error| error.to_string())?;
    Ok((project, registration.clone()))
}

fn check_spec(app: &Application) -> Result<(), Vec<String>> {
    let spec = &app.spec;
    let unknown = spec.unknown_fields();
    // It would render the repository's root, which seldom has manifests, and so prune.
    let names_nothing = |source: &Source| {
        let lends = !source.reference.is_empty() && spec.sources.len() > 1;
        source.path.is_empty() && source.chart.is_empty() && !lends && !source.repo_url.starts_with("oci://")
    };
    let reason = match &app.malformed {
        Some(reason) => reason.clone(),
        None if spec.source_hydrator.is_some() => "spec.sourceHydrator is not supported; use spec.source".to_owned(),
        None if !unknown.is_empty() => format!("unknown fields: {}", unknown.join(", ")),
        None if spec.all_sources().is_empty() => "the spec has neither source nor sources".to_owned(),
        None if spec.all_sources().iter().any(|source| source.repo_url.is_empty()) => {
            "a source has no repoURL".to_owned()
        }
        None if spec.all_sources().iter().any(names_nothing) => {
            "a source needs a path (. for the root), a chart, or a ref for other sources".to_owned()
        }
        None => return Ok(()),
    };
    Err(vec![reason])
}

impl Scene {
    /// For a comparison or a sync, which the project must permit in full.
    pub(crate) fn admit(config: &Arc<Config>, clusters: &Clusters, app: &Application) -> Result<Self, Vec<String>> {
        check_spec(app)?;
        let (project, registration) = locate(config, app).map_err(|reason| vec![reason])?;
        project::check(&project, app, &registration, &config.namespace, &config.repositories)?;
        Self::enter(config, clusters, app, project, registration).map_err(|reason| vec![reason])
    }

    fn enter(
        config: &Arc<Config>,
        clusters: &Clusters,
        app: &Application,
        project: Arc<Project>,
        registration: Arc<cluster::Cluster>,
    ) -> Result<Self, String> {
        let cluster = clusters.connect(&registration, config);
        let cluster = cluster
            .map_err(|error| format!("the cluster Secret {:?} cannot be used: {error}", registration.secret_name))?;
        let instance = app.key().instance_name(&config.namespace);
        Ok(Self { config: config.clone(), project, registration, cluster, instance })
    }

    pub(crate) fn permits(&self, key: &ResourceKey) -> Result<(), String> {
        project::permits_resource(&self.project, &self.registration, key)
    }

    /// Why nothing may be synced, although a comparison is possible.
    pub(crate) fn obstacle(&self, app: &Application) -> Option<String> {
        self.config.settings.blocking_error().map(str::to_owned).or_else(|| project::unsupported(&self.project, app))
    }

    pub(crate) fn windows(&self, app: &Application, at: Timestamp) -> Result<Windows, String> {
        project::windows(&self.project, app, &self.registration, at)
    }

    /// The identity for writes and dry-runs: with impersonation on, the project's service account.
    pub(crate) fn client(&self, app: &Application) -> Result<Client, String> {
        let user =
            project::impersonated_user(self.config.settings.impersonation, &self.project, app, &self.registration)?;
        Ok(user.map_or_else(|| self.cluster.client.clone(), |user| self.cluster.client.impersonating(&user)))
    }
}

pub(super) fn writer<'a>(app: &'a Application, view: &'a View, client: &'a Client, pen: &'a Pen) -> Writer<'a> {
    Writer { view, client, pen, predecessor: app.annotation(MIGRATION_MANAGER) }
}
