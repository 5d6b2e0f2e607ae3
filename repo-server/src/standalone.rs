//! Renders a whole Application inside the calling process, as its user.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::{bail, ensure};
use argosy_model::application::Application;
use argosy_model::source::Source;
use argosy_proto::repo::{self, Capabilities, RenderRequest, Repository, RepositoryType, Target};
use serde_json::Value;

use crate::cache::Cache;
use crate::git::Freshness;
use crate::manifests::Manifests;
use crate::options::PluginOptions;
use crate::plan::Snapshots;
use crate::renderer::{Outcome, Renderer, Settings};
use crate::tree::{Snapshot, working_tree};

/// What a working tree's build environment gives as the revision.
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// Renders with no service and no cluster. Git finds credentials as it does for the user.
pub struct Standalone<'a> {
    /// Stands in for the repository of the application's first git source, whatever revision is asked of it.
    pub working_tree: Option<&'a Path>,
    /// Decides the application's instance name.
    pub control_namespace: &'a str,
    /// The keys of `argocd-cm` that affect rendering.
    pub settings: BTreeMap<String, String>,
    /// Reach OCI registries with no TLS.
    pub plain_http: bool,
    pub plugins: &'a PluginOptions,
}

impl Standalone<'_> {
    /// The manifests of all sources, in order.
    pub async fn render(&self, application: &Application) -> anyhow::Result<Vec<Value>> {
        let sources = application.spec.all_sources();
        ensure!(!sources.is_empty(), "the Application has neither spec.source nor spec.sources");
        let folder = tempfile::tempdir()?;
        let mut settings = Settings::default();
        (settings.git.local_repositories, settings.git.ambient_credentials) = (true, true);
        self.plugins.apply(&mut settings)?;
        let renderer = Renderer::new(folder.path(), settings, Cache::new(0, None))?;

        let mut opened = Vec::new();
        let mut refs = HashMap::new();
        for source in sources {
            let mut request = self.request(application, source)?;
            let snapshot = self.open(&renderer, &mut request, source, sources).await?;
            if !source.reference.is_empty() {
                refs.insert(source.reference.clone(), Ok(snapshot.clone()));
            }
            let only_lends =
                !source.reference.is_empty() && source.path.is_empty() && kind(source) == RepositoryType::Git;
            if !only_lends || sources.len() == 1 {
                opened.push((request, snapshot));
            }
        }
        let mut manifests = Vec::new();
        for (request, source) in opened {
            let lines = self.render_source(&renderer, request, Snapshots { source, refs: refs.clone() }).await?.lines;
            for manifest in serde_json::Deserializer::from_slice(&lines).into_iter() {
                manifests.push(manifest?);
            }
        }
        Ok(manifests)
    }

    /// Also puts the revision into the request.
    async fn open(
        &self,
        renderer: &Renderer,
        request: &mut RenderRequest,
        source: &Source,
        all: &[Source],
    ) -> anyhow::Result<Snapshot> {
        let first = all.iter().find(|source| kind(source) == RepositoryType::Git);
        if let Some(folder) = self.working_tree.filter(|_| first.is_some_and(|it| it.repo_url == source.repo_url)) {
            request.revision = NO_COMMIT.into();
            return Ok(working_tree(folder));
        }
        let Source { target_revision: revision, chart, tag_prefix, .. } = source.clone();
        let repository = request.repository.insert(self.repository(&source.repo_url, kind(source)));
        let target = Target { revision, chart, tag_prefix, ..Target::default() };
        request.revision = renderer.resolve(repository, &target, Freshness::within(Duration::MAX)).await?.0;
        Ok(renderer.source(request).await?)
    }

    async fn render_source(
        &self,
        renderer: &Renderer,
        mut request: RenderRequest,
        snapshots: Snapshots,
    ) -> anyhow::Result<Manifests> {
        loop {
            match renderer.render_from(request.clone(), snapshots.clone()).await? {
                Outcome::Rendered { manifests, .. } => return Ok(manifests),
                Outcome::CapabilitiesNeeded => bail!("the render needs a cluster's capabilities"),
                Outcome::ChartRepositoriesNeeded(names) => {
                    for name in names {
                        ensure!(name.contains("://"), "the repository {name} is named by a Secret; write its URL");
                        request.chart_repositories.insert(name.clone(), self.repository(&name, RepositoryType::Helm));
                    }
                }
            }
        }
    }

    fn repository(&self, url: &str, kind: RepositoryType) -> Repository {
        Repository { url: url.to_owned(), r#type: kind.into(), plain_http: self.plain_http, ..Repository::default() }
    }

    fn request(&self, application: &Application, source: &Source) -> anyhow::Result<RenderRequest> {
        let mut key = application.key();
        if key.namespace.is_empty() {
            key.namespace = self.control_namespace.into();
        }
        Ok(RenderRequest {
            source: serde_json::to_vec(source)?.into(),
            application: Some(repo::Application {
                instance_name: key.instance_name(self.control_namespace),
                name: key.name,
                project: application.spec.project_name().into(),
                destination_namespace: application.spec.destination.namespace.clone(),
            }),
            // Helm falls back on those that it was built with.
            capabilities: Some(Capabilities::default()),
            settings: self.settings.clone(),
            ..RenderRequest::default()
        })
    }
}

fn kind(source: &Source) -> RepositoryType {
    match (source.repo_url.starts_with("oci://"), source.chart.is_empty()) {
        (true, _) => RepositoryType::Oci,
        (false, true) => RepositoryType::Git,
        (false, false) => RepositoryType::Helm,
    }
}
