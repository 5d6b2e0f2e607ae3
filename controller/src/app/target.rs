//! An application's manifests at some revisions, rendered and placed only when an input has changed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_engine::desired::{Desired, Placement};
use argosy_engine::live::Observation;
use argosy_engine::tracking::TRACKING_ID;
use argosy_kubernetes::{Discovery, Lookup};
use argosy_model::application::{Application, IgnoreDifference};
use argosy_model::cluster::Cluster;
use argosy_model::project::Project;
use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::Settings;
use argosy_model::source::Source;
use argosy_model::status::SyncCode;

use super::scene::Scene;
use crate::cluster::{Aim, Effort, View};
use crate::inbox::Inbox;
use crate::queue::{Gate, Priority, in_turn};
use crate::shard::Shard;
use crate::sources::{Footprint, RenderInput, Rendered, Sources};
use crate::trouble::Trouble;

/// Discovery that is this young counts as current, so that many applications share one request.
const RECENT: Duration = Duration::from_millis(200);

/// Whom to ask for manifests, and where to wait for a turn.
type Renderer<'a> = (&'a Sources, &'a Arc<Gate>);

#[derive(Clone, Default)]
pub(crate) struct Target {
    rendering: Option<Arc<Rendering>>,
    placed: Option<Arc<(Basis, Arc<Desired>)>>,
}

/// What to render.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub(crate) sources: &'a [Source],
    pub(crate) revisions: &'a [String],
    pub(crate) hard: bool,
    pub(crate) priority: Priority,
}

struct Rendering {
    sources: Vec<Source>,
    revisions: Vec<String>,
    project: String,
    namespace: String,
    settings: Arc<Settings>,
    discovery: Same<Discovery>,
    rendered: Rendered,
}

/// All that [`Desired::place`] reads.
#[derive(PartialEq)]
struct Basis {
    renders: Vec<[u8; 32]>,
    namespace: String,
    sync_options: Vec<String>,
    ignore_differences: Vec<IgnoreDifference>,
    shared: (Same<Settings>, Same<Project>, Same<Cluster>, Same<Discovery>),
}

/// Equal only to itself, and keeps nothing alive.
struct Same<T>(Weak<T>);

fn same<T>(shared: &Arc<T>) -> Same<T> {
    Same(Arc::downgrade(shared))
}

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Target {
    pub(crate) async fn load(
        &mut self,
        shard: &Shard,
        scene: &Scene,
        app: &Application,
        order: Order<'_>,
    ) -> Result<Arc<Desired>, Trouble> {
        self.load_from((&shard.sources, &shard.renders), scene, app, order).await
    }

    pub(crate) async fn load_from(
        &mut self,
        renderer: Renderer<'_>,
        scene: &Scene,
        app: &Application,
        order: Order<'_>,
    ) -> Result<Arc<Desired>, Trouble> {
        let discovery = discover(scene, None).await?;
        let rendered_anew = self.render(renderer, scene, app, order, &discovery).await?;
        let desired = self.place(scene, app, &discovery)?;
        let lacks_kind = desired.manifests.iter().any(|each| !serves(&discovery, &each.key, &each.version));
        if !(lacks_kind || rendered_anew && self.uses_capabilities()) {
            return Ok(desired);
        }
        let discovery = discover(scene, Some(RECENT)).await?;
        self.render(renderer, scene, app, Order { hard: false, ..order }, &discovery).await?;
        self.place(scene, app, &discovery)
    }

    /// The manifests of the last render that worked, or none. They say where to look, never what should be there.
    pub(crate) async fn last_known(&mut self, scene: &Scene, app: &Application) -> Result<Arc<Desired>, Trouble> {
        Ok(self.place(scene, app, &discover(scene, None).await?).unwrap_or_default())
    }

    pub(crate) fn placed(&self) -> Option<Arc<Desired>> {
        self.placed.as_ref().map(|placed| placed.1.clone())
    }

    pub(super) fn is_at(&self, sources: &[Source], revisions: &[String]) -> bool {
        self.rendering.as_ref().is_some_and(|last| last.sources == sources && last.revisions == revisions)
    }

    pub(super) fn footprint(&self) -> Option<&Footprint> {
        self.rendering.as_ref().map(|last| &last.rendered.footprint)
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.rendering.is_some()
    }

    pub(crate) fn has(&self, desired: &Desired) -> bool {
        self.placed.as_ref().is_some_and(|placed| placed.1.digest == desired.digest)
    }

    pub(crate) fn source_types(&self) -> Vec<String> {
        self.rendering.iter().flat_map(|each| &each.rendered.sources).map(|source| source.source_type.clone()).collect()
    }

    pub(crate) fn uses_capabilities(&self) -> bool {
        self.rendering.iter().flat_map(|each| &each.rendered.sources).any(|source| source.uses_capabilities)
    }

    /// Returns whether it had to.
    async fn render(
        &mut self,
        (repo_servers, renders): Renderer<'_>,
        scene: &Scene,
        app: &Application,
        order: Order<'_>,
        discovery: &Arc<Discovery>,
    ) -> Result<bool, Trouble> {
        let Order { sources, revisions, hard, priority } = order;
        let (project, namespace) = (app.spec.project_name(), app.spec.destination.namespace.as_str());
        let is_current = self.is_at(sources, revisions)
            && self.rendering.as_ref().is_some_and(|last| {
                (&*last.project, &*last.namespace) == (project, namespace)
                    && last.settings.tools == scene.config.settings.tools
                    && (!self.uses_capabilities() || last.discovery == same(discovery))
            });
        if is_current && !hard {
            return Ok(false);
        }
        let render = async {
            let input = RenderInput {
                app_name: &app.metadata.name,
                instance_name: &scene.instance,
                project,
                destination_namespace: namespace,
                sources,
                revisions,
                kube_version: discovery.version(),
                api_versions: &discovery.api_versions(),
                hard,
            };
            repo_servers.render(input, self.rendering.as_ref().map(|last| &last.rendered)).await
        };
        let rendered = in_turn(renders, Some(&repo_servers.gate(sources)), priority, render).await;
        self.rendering = Some(Arc::new(Rendering {
            sources: sources.to_vec(),
            revisions: revisions.to_vec(),
            project: project.to_owned(),
            namespace: namespace.to_owned(),
            settings: scene.config.settings.clone(),
            discovery: same(discovery),
            rendered: rendered?,
        }));
        Ok(true)
    }

    fn place(&mut self, scene: &Scene, app: &Application, discovery: &Arc<Discovery>) -> Result<Arc<Desired>, Trouble> {
        let Some(rendering) = &self.rendering else { return Ok(Arc::default()) };
        let (sources, spec) = (&rendering.rendered.sources, &app.spec);
        let basis = Basis {
            renders: sources.iter().map(|source| source.digest).collect(),
            namespace: spec.destination.namespace.clone(),
            sync_options: spec.sync_policy.sync_options.clone(),
            ignore_differences: spec.ignore_differences.clone(),
            shared: (same(&scene.config.settings), same(&scene.project), same(&scene.registration), same(discovery)),
        };
        if let Some(placed) = self.placed.as_ref().filter(|placed| placed.0 == basis) {
            return Ok(placed.1.clone());
        }
        let is_namespaced = |kind: &GroupKind| match discovery.preferred(&kind.group, &kind.kind) {
            Lookup::Served(resource) => Some(resource.namespaced),
            Lookup::Absent | Lookup::Unknown => None,
        };
        let placement = Placement {
            instance: &scene.instance,
            spec,
            settings: &scene.config.settings,
            cluster: &scene.registration,
            is_namespaced: &is_namespaced,
            permits: &|key| scene.permits(key),
        };
        let desired = Arc::new(Desired::place(sources.iter().flat_map(|source| &*source.manifests), &placement)?);
        self.placed = Some(Arc::new((basis, desired.clone())));
        Ok(desired)
    }
}

/// With no `max_age`, whatever is known will do.
pub(crate) async fn discover(scene: &Scene, max_age: Option<Duration>) -> Result<Arc<Discovery>, Trouble> {
    let catalog = &scene.cluster.catalog;
    let discovery = match max_age {
        Some(max_age) => catalog.revalidate(max_age).await,
        None => catalog.current().await,
    };
    discovery.map_err(|error| Trouble::of_cluster(&format!("reach the cluster {}", scene.registration.server), &error))
}

fn serves(discovery: &Discovery, key: &ResourceKey, version: &str) -> bool {
    matches!(discovery.lookup(&key.group, version, &key.kind), Lookup::Served(_))
}

/// One look at the cluster.
pub(crate) struct Look<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) app: &'a Application,
    pub(crate) desired: &'a Desired,
    pub(crate) uses_capabilities: bool,
    pub(crate) with_hooks: bool,
    pub(crate) effort: Effort<'a>,
}

impl Look<'_> {
    pub(crate) async fn through<'v>(
        self,
        view: &'v mut Option<View>,
        inbox: &Arc<Inbox>,
    ) -> Result<(Observation, &'v View), Trouble> {
        let Self { scene, app, desired, uses_capabilities, with_hooks, effort } = self;
        let hints = hints(app);
        let mut discovery = discover(scene, None).await?;
        if hints.iter().any(|(key, _)| !matches!(discovery.preferred(&key.group, &key.kind), Lookup::Served(_))) {
            discovery = discover(scene, Some(RECENT)).await?;
        }
        view.take_if(|view| !Arc::ptr_eq(&view.cluster, &scene.cluster));
        let view = view.get_or_insert_with(|| View::new(scene.cluster.clone(), &scene.instance, inbox.clone()));
        let aim = Aim {
            desired,
            with_hooks,
            hints: &hints,
            uses_capabilities,
            discovery: &discovery,
            registration: &scene.registration,
            settings: &scene.config.settings,
            permits: &|key| scene.permits(key).is_ok(),
        };
        Ok((view.observe(&aim, effort).await?, view))
    }
}

/// What the status lists, and what a sync has touched that the list may not show yet.
fn hints(app: &Application) -> Vec<(ResourceKey, String)> {
    let listed = app.status.resources.iter().map(|each| (each.key(), each.version.clone()));
    let state = app.status.operation_state.as_ref();
    let is_unlisted =
        |finished_at| finished_at > app.status.reconciled_at || app.status.sync_code() == SyncCode::Unknown;
    let state =
        state.filter(|state| !state.phase.is_finished() || app.operation.is_some() || is_unlisted(state.finished_at));
    let results = state.into_iter().flat_map(|state| &state.sync_result).flat_map(|result| &result.resources);
    // A tracking id there gives the application its namespace, to be deleted with it.
    let metadata = app.spec.sync_policy.managed_namespace_metadata.as_ref();
    let namespace = metadata
        .filter(|metadata| metadata.annotations.contains_key(TRACKING_ID))
        .map(|_| (ResourceKey::new("", "Namespace", "", &app.spec.destination.namespace), "v1".to_owned()));
    listed.chain(results.map(|each| (each.key(), each.version.clone()))).chain(namespace).collect()
}
