//! Renders a whole Application inside the calling process, as its user.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use argosy_model::application::Application;
use argosy_model::source::Source;
use argosy_proto::repo::{self, Capabilities, RenderRequest, Repository};
use serde_json::Value;

use crate::cache::Cache;
use crate::failure::{Failure, Result};
use crate::git::Freshness;
use crate::renderer::{Renderer, Settings, Snapshots};
use crate::tree::{Snapshot, working_tree};

/// What a working tree's build environment gives as the revision.
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// Renders with no service and no cluster. Git finds credentials as it does for the user.
pub struct Standalone<'a> {
    /// Stands in for the repository of the application's first git source, whatever revision is asked of it.
    pub working_tree: Option<&'a Path>,
    /// Decides the application's instance name.
    pub control_namespace: &'a str,
    /// The value of `kustomize.buildOptions` in `argocd-cm`.
    pub kustomize_build_options: &'a str,
}

impl Standalone<'_> {
    /// The manifests of all sources, in order.
    pub async fn render(&self, application: &Application) -> anyhow::Result<Vec<Value>> {
        let sources = application.spec.all_sources();
        ensure!(!sources.is_empty(), "the Application has neither spec.source nor spec.sources");
        let folder = tempfile::tempdir()?;
        let mut settings = Settings::default();
        (settings.git.local_repositories, settings.git.ambient_credentials) = (true, true);
        let renderer = Renderer::new(folder.path(), settings, Cache::new(0, None))?;

        let mut opened = Vec::new();
        let mut refs = HashMap::new();
        for source in sources {
            let (revision, snapshot) = self.open(&renderer, source, sources).await?;
            if !source.reference.is_empty() {
                refs.insert(source.reference.clone(), Ok(snapshot.clone()));
            }
            // A source with a ref and no path only lends its files.
            if source.reference.is_empty() || !source.path.is_empty() {
                opened.push((self.request(application, source, revision)?, snapshot));
            }
        }
        let mut manifests = Vec::new();
        for (request, source) in opened {
            let rendered = renderer.render_from(request, Snapshots { source, refs: refs.clone() }).await?;
            let lines = rendered.context("the render needs a cluster's capabilities")?.manifests.lines;
            for manifest in serde_json::Deserializer::from_slice(&lines).into_iter() {
                manifests.push(manifest?);
            }
        }
        Ok(manifests)
    }

    async fn open(&self, renderer: &Renderer, source: &Source, all: &[Source]) -> Result<(String, Snapshot)> {
        if !source.chart.is_empty() {
            return Err(Failure::unsupported("a chart from a Helm or OCI repository"));
        }
        let first = all.iter().find(|source| source.chart.is_empty()).unwrap_or(source);
        if let Some(folder) = self.working_tree.filter(|_| first.repo_url == source.repo_url) {
            return Ok((NO_COMMIT.into(), working_tree(folder)));
        }
        let repository = Repository { url: source.repo_url.clone(), ..Repository::default() };
        let remote = renderer.repositories.remote(&repository).await?;
        let revision = remote
            .resolve(&source.target_revision, &source.tag_prefix, Freshness::within(Duration::MAX))
            .await?
            .0
            .to_string();
        let snapshot = remote.snapshot(&revision).await?;
        Ok((revision, snapshot))
    }

    fn request(&self, application: &Application, source: &Source, revision: String) -> anyhow::Result<RenderRequest> {
        let mut key = application.key();
        if key.namespace.is_empty() {
            key.namespace = self.control_namespace.into();
        }
        Ok(RenderRequest {
            revision,
            source: serde_json::to_vec(source)?.into(),
            application: Some(repo::Application {
                instance_name: key.instance_name(self.control_namespace),
                name: key.name,
                project: application.spec.project_name().into(),
                destination_namespace: application.spec.destination.namespace.clone(),
            }),
            // Helm falls back on those that it was built with.
            capabilities: Some(Capabilities::default()),
            settings: [("kustomize.buildOptions".into(), self.kustomize_build_options.into())].into(),
            ..RenderRequest::default()
        })
    }
}
