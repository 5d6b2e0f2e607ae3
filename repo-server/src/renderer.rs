//! One render from top to bottom: read the revision, plan, look the plan up, and make it if need be.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use argosy_proto::repo::{BrowseRequest, Found, RenderRequest, Repository, RepositoryType, Target};
use futures::{FutureExt, StreamExt, stream};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::cache::{Cache, Refresh};
use crate::download::{Chart, Downloads};
use crate::failure::{Cause, Failure, Result};
use crate::footprint;
use crate::git::{self, Freshness, Repositories};
use crate::manifests::Manifests;
use crate::plan::{self, Need, Plan, Planned, Snapshots, Supplies};
use crate::plugins::Plugins;
use crate::process::Limits;
use crate::recipe::{Recipe, Tool};
use crate::sidecars::Sidecars;
use crate::supplier::{Pins, Supplier};
use crate::tree::{Snapshot, changed_paths};
use crate::turns::Turns;
use crate::workshop::Workshop;

/// Remote files, bases and charts of one render.
const NEEDS: usize = 300;
/// How many of them are fetched at a time.
const FETCHES: usize = 4;
/// More than there are CPUs, since planning may wait for a submodule or a large file.
const PLANNERS: usize = 64;

pub(crate) struct Settings {
    pub(crate) git: git::Settings,
    pub(crate) limits: Limits,
    pub(crate) parallelism: usize,
    pub(crate) plugins: Plugins,
    pub(crate) sidecars: Sidecars,
    /// The names of this process's variables that plugins get.
    pub(crate) plugin_variables: Vec<String>,
}

pub(crate) struct Renderer {
    pub(crate) repositories: Repositories,
    downloads: Downloads,
    pins: Pins,
    plugins: Arc<Plugins>,
    sidecars: Sidecars,
    workshop: Arc<Workshop>,
    cache: Arc<Cache>,
    /// Apart from the workshop's turns, so that a cached answer never waits for a tool.
    planners: Turns,
}

pub(crate) enum Outcome {
    Rendered {
        manifests: Manifests,
        source_type: &'static str,
        uses_capabilities: bool,
        footprint: Vec<u32>,
    },
    /// The request must come again, with the destination's capabilities.
    CapabilitiesNeeded,
    /// The request must come again, with these.
    ChartRepositoriesNeeded(Vec<String>),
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
            downloads: Downloads::new(&scratch, settings.git.timeout),
            repositories: Repositories::new(mirrors, &scratch, settings.git)?,
            workshop: Arc::new(Workshop::new(
                &scratch,
                settings.parallelism,
                settings.limits,
                &settings.plugin_variables,
            )),
            pins: Pins::default(),
            plugins: Arc::new(settings.plugins),
            sidecars: settings.sidecars,
            cache,
            planners: Turns::new(PLANNERS.max(2 * settings.parallelism), settings.parallelism),
        })
    }

    /// The commit, version or digest that a target means, and when the listing began, if one was needed.
    pub(crate) async fn resolve(
        &self,
        repository: &Repository,
        Target { revision, chart, tag_prefix, .. }: &Target,
        freshness: Freshness,
    ) -> Result<(String, Option<Instant>)> {
        match repository.r#type() {
            RepositoryType::Git => {
                let remote = self.repositories.remote(repository).await?;
                let (commit, listed) = remote.resolve(revision, tag_prefix, freshness).await?;
                Ok((commit.to_string(), listed))
            }
            RepositoryType::Helm => {
                let chart = Chart { repository, name: chart, version: revision, pass_credentials: false };
                self.downloads.resolve_chart(chart, freshness).await
            }
            RepositoryType::Oci => self.downloads.resolve_artifact(repository, revision, freshness).await,
        }
    }

    /// The marks of what differs between two commits. `None` on any failure, which the renders are about to report.
    pub(crate) async fn changes(&self, repository: &Repository, old: &str, new: &str) -> Option<Vec<u32>> {
        if old.is_empty() || repository.r#type() != RepositoryType::Git {
            return None;
        }
        let remote = self.repositories.remote(repository).await.ok()?;
        let (new, old) = (remote.snapshot(new).await.ok()?, remote.snapshot(old).await.ok()?);
        let _turn = self.planners.take(&repository.url).await;
        Some(footprint::of_changes(&spawn_blocking(move || changed_paths(&old, &new)).await.ok()?.ok()??))
    }

    pub(crate) async fn render(&self, request: RenderRequest) -> Result<Outcome> {
        let source = self.source(&request).await?;
        let mut refs = HashMap::new();
        for other in &request.refs {
            refs.insert(other.name.clone(), self.snapshot(other.repository.as_ref(), &other.revision).await);
        }
        self.render_from(request, Snapshots { source, refs }).await
    }

    pub(crate) async fn browse(&self, request: BrowseRequest) -> Result<Vec<Found>> {
        let repository = request.repository.clone().unwrap_or_default();
        let snapshot = self.repositories.remote(&repository).await?.snapshot(&request.commit).await?;
        let _turn = self.planners.take(&repository.url).await;
        spawn_blocking(move || crate::browse::browse(&snapshot, &request)).await?
    }

    /// The files of a request's own source.
    pub(crate) async fn source(&self, request: &RenderRequest) -> Result<Snapshot> {
        let Some(repository) = request.repository.as_ref().filter(|it| it.r#type() == RepositoryType::Helm) else {
            return self.snapshot(request.repository.as_ref(), &request.revision).await;
        };
        let source = plan::parse_source(&request.source)?;
        let pass_credentials = source.helm.is_some_and(|helm| helm.pass_credentials);
        let chart = Chart { repository, name: &source.chart, version: &request.revision, pass_credentials };
        self.downloads.chart(chart, refresh(request)).await
    }

    async fn snapshot(&self, repository: Option<&Repository>, revision: &str) -> Result<Snapshot> {
        let repository = repository.ok_or_else(|| Failure::invalid("the request names no repository"))?;
        match repository.r#type() {
            RepositoryType::Git => self.repositories.remote(repository).await?.snapshot(revision).await,
            RepositoryType::Oci => self.downloads.artifact(repository, revision).await,
            RepositoryType::Helm => Err(Failure::invalid("a source with a chart cannot lend its files")),
        }
    }

    /// Plans until nothing is missing.
    pub(crate) async fn render_from(&self, request: RenderRequest, snapshots: Snapshots) -> Result<Outcome> {
        let (request, snapshots) = (Arc::new(request), Arc::new(snapshots));
        let freshness = Freshness::within(Duration::ZERO);
        let sidecars = self.sidecars.names()?.into_iter().map(|name| (name, None)).collect();
        let mut supplies = Arc::new(Supplies { sidecars, ..Supplies::default() });
        loop {
            let planned = {
                let _turn = self.planners.take(url(&request)).await;
                let given = (request.clone(), snapshots.clone(), self.plugins.clone(), supplies.clone());
                spawn_blocking(move || plan::plan(&given.0, &given.1, &given.2, &given.3)).await??
            };
            match planned {
                Planned::Ready(plan) => return self.carry_out(plan, &request).await,
                Planned::Discovery { plugin, recipe } => {
                    let claims = !self.make(Arc::new(recipe), &request).await?.lines.is_empty();
                    Arc::make_mut(&mut supplies).claims.insert(plugin, claims);
                }
                Planned::Introduction(name) => {
                    let sidecar = self.sidecars.introduce(&name).await?;
                    Arc::make_mut(&mut supplies).sidecars.insert(name, Some(sidecar));
                }
                Planned::Needs(needs) if supplies.fetched.len() + needs.len() > NEEDS => {
                    return Err(Failure::invalid(format!(
                        "more than the limit of {NEEDS} remote files, bases and charts"
                    )));
                }
                Planned::Needs(needs) => {
                    let unknown = unknown_repositories(&needs, &request);
                    if !unknown.is_empty() {
                        return Ok(Outcome::ChartRepositoriesNeeded(unknown));
                    }
                    let Self { repositories, downloads, pins, .. } = self;
                    let refresh = refresh(&request);
                    let supplier = Supplier { repositories, downloads, pins, request: &request, refresh, freshness };
                    let fetches: Vec<_> = needs.iter().map(|need| supplier.supply(need).boxed()).collect();
                    let fetched: Vec<_> = stream::iter(fetches).buffered(FETCHES).collect().await;
                    Arc::make_mut(&mut supplies).fetched.extend(needs.into_iter().zip(fetched));
                }
            }
        }
    }

    async fn carry_out(&self, Plan { recipe, uses_capabilities }: Plan, request: &RenderRequest) -> Result<Outcome> {
        if uses_capabilities && request.capabilities.is_none() {
            return Ok(Outcome::CapabilitiesNeeded);
        }
        let mut recipe = Arc::new(recipe);
        let manifests = match (self.make(recipe.clone(), request).await, &*recipe) {
            // Kustomize may have missed a file that the trace did not foresee. Helm reads nothing but its chart.
            (Err(failure), Recipe::Script(script))
                if failure.cause == Cause::Tool && script.tool == Tool::Kustomize =>
            {
                let mut script = script.clone();
                script.take_whole_trees();
                recipe = Arc::new(Recipe::Script(script));
                self.make(recipe.clone(), request).await?
            }
            (made, _) => made?,
        };
        let footprint = footprint::of_render(&recipe);
        Ok(Outcome::Rendered { manifests, source_type: recipe.source_type(), uses_capabilities, footprint })
    }

    async fn make(&self, recipe: Arc<Recipe>, request: &RenderRequest) -> Result<Manifests> {
        let key = recipe.key(&self.workshop.versions(&recipe).await?);
        let workshop = self.workshop.clone();
        let repository = url(request).to_owned();
        self.cache.get(key, refresh(request), async move { workshop.make(recipe, &repository).await }).await
    }
}

fn url(request: &RenderRequest) -> &str {
    request.repository.as_ref().map_or("", |repository| &repository.url)
}

fn refresh(request: &RenderRequest) -> Refresh {
    if request.hard_refresh { Refresh::Hard } else { Refresh::Normal }
}

fn unknown_repositories(needs: &BTreeSet<Need>, request: &RenderRequest) -> Vec<String> {
    let mut names = Vec::new();
    for need in needs {
        if let Need::Chart { repository, .. } = need {
            names.extend((!request.chart_repositories.contains_key(repository)).then(|| repository.clone()));
        }
    }
    names.dedup();
    names
}
