//! One render from top to bottom: read the revision, plan, look the plan up, and make it if need be.

use std::collections::HashMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use argosy_proto::repo::{BrowseRequest, Found, RenderRequest, Repository};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::cache::{Cache, Refresh};
use crate::failure::{Cause, Failure, Result};
use crate::git::{self, Repositories};
use crate::manifests::Manifests;
use crate::plan::{self, Plan};
use crate::process::Limits;
use crate::recipe::{Recipe, Tool};
use crate::tree::Snapshot;
use crate::workshop::Workshop;

pub(crate) struct Settings {
    pub(crate) git: git::Settings,
    pub(crate) limits: Limits,
    pub(crate) parallelism: usize,
}

pub(crate) struct Renderer {
    pub(crate) repositories: Repositories,
    workshop: Arc<Workshop>,
    cache: Arc<Cache>,
    /// Apart from the workshop's turns, so that a cached answer never waits for a tool.
    planners: Semaphore,
}

/// The revisions that a request names.
pub(crate) struct Snapshots {
    pub(crate) source: Snapshot,
    pub(crate) refs: HashMap<String, Result<Snapshot>>,
}

pub(crate) struct Rendered {
    pub(crate) manifests: Manifests,
    pub(crate) source_type: &'static str,
    pub(crate) uses_capabilities: bool,
}

impl Renderer {
    /// `folder` must be this process's alone.
    pub(crate) fn new(folder: &Path, settings: Settings, cache: Arc<Cache>) -> std::io::Result<Self> {
        // Tools report real paths, which messages are cleared of.
        let folder = folder.canonicalize()?;
        let scratch = folder.join("scratch");
        if scratch.exists() {
            std::fs::remove_dir_all(&scratch)?;
        }
        let mirrors = folder.join("git-v1");
        for private in [&scratch, &mirrors] {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(private)?;
        }
        Ok(Self {
            repositories: Repositories::new(mirrors, &scratch, settings.git)?,
            workshop: Arc::new(Workshop::new(&scratch, settings.parallelism, settings.limits)),
            cache,
            planners: Semaphore::new(settings.parallelism),
        })
    }

    /// `None` if the render depends on capabilities and the request has none.
    pub(crate) async fn render(&self, request: RenderRequest) -> Result<Option<Rendered>> {
        let source = self.snapshot(request.repository.as_ref(), &request.revision).await?;
        let mut refs = HashMap::new();
        for other in &request.refs {
            refs.insert(other.name.clone(), self.snapshot(other.repository.as_ref(), &other.revision).await);
        }
        self.render_from(request, Snapshots { source, refs }).await
    }

    pub(crate) async fn browse(&self, request: BrowseRequest) -> Result<Vec<Found>> {
        let repository = request.repository.clone().unwrap_or_default();
        let snapshot = self.repositories.remote(&repository).await?.snapshot(&request.commit).await?;
        let _turn = self.planners.acquire().await;
        spawn_blocking(move || crate::browse::browse(&snapshot, &request)).await?
    }

    async fn snapshot(&self, repository: Option<&Repository>, revision: &str) -> Result<Snapshot> {
        let repository = repository.ok_or_else(|| Failure::invalid("the request names no repository"))?;
        self.repositories.remote(repository).await?.snapshot(revision).await
    }

    pub(crate) async fn render_from(&self, request: RenderRequest, snapshots: Snapshots) -> Result<Option<Rendered>> {
        let refresh = if request.hard_refresh { Refresh::Hard } else { Refresh::Normal };
        let has_capabilities = request.capabilities.is_some();
        let Plan { recipe, uses_capabilities } = {
            let _turn = self.planners.acquire().await;
            spawn_blocking(move || plan::plan(&request, &snapshots.source, &snapshots.refs)).await??
        };
        if uses_capabilities && !has_capabilities {
            return Ok(None);
        }
        let recipe = Arc::new(recipe);
        let manifests = match (self.make(recipe.clone(), refresh).await, &*recipe) {
            // Kustomize may have missed a file that the trace did not foresee. Helm reads nothing but its chart.
            (Err(failure), Recipe::Script(script))
                if failure.cause == Cause::Tool && script.tool == Tool::Kustomize =>
            {
                let mut script = script.clone();
                script.inputs.take_whole_tree();
                self.make(Arc::new(Recipe::Script(script)), refresh).await?
            }
            (made, _) => made?,
        };
        Ok(Some(Rendered { manifests, source_type: recipe.source_type(), uses_capabilities }))
    }

    async fn make(&self, recipe: Arc<Recipe>, refresh: Refresh) -> Result<Manifests> {
        let key = recipe.key(&self.workshop.versions(&recipe).await?);
        let workshop = self.workshop.clone();
        self.cache.get(key, refresh, async move { workshop.make(recipe).await }).await
    }
}
