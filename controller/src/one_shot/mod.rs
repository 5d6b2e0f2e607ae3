//! A shard's access to the fleet, for a command that looks once: no Lease, no slot and no watch on a destination.

mod scope;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use argosy_engine::desired::Desired;
use argosy_engine::health::Library;
use argosy_kubernetes::control::{AppHeader, AppObject, Config, application_resource, watch_config};
use argosy_kubernetes::{Client, ControlOptions, Error, Resource, Selector};
use argosy_model::application::{AppKey, Application, Destination};
use argosy_model::glob::NameList;
use argosy_model::source::Source;
use argosy_proto::repo::repo_server_server::RepoServer;
use argosy_service::{Dialer, TlsOptions};
use futures::TryStreamExt;
use futures::future::join_all;
use parking_lot::Mutex;
pub(crate) use scope::Scope;
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;

use crate::app::scene::Scene;
use crate::app::target::{Order, Target, discover};
use crate::budget::Budget;
use crate::cluster::{Cluster, Clusters};
use crate::queue::{Gate, Priority};
use crate::sources::{SourceError, Sources};
use crate::trouble::Trouble;

const PATIENCE: Duration = Duration::from_secs(15);

/// Is told how many of how many items are done. The total may grow.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[derive(clap::Args, Clone, Debug)]
pub struct OneShotOptions {
    #[command(flatten)]
    control: ControlOptions,

    /// Render on this repo-server, with its tools and plugins. May be repeated [default: render in this process]
    #[arg(long = "repo-server", env = "ARGOSY_REPO_SERVER", value_name = "HOST:PORT", value_delimiter = ',')]
    repo_servers: Vec<String>,

    #[command(flatten)]
    tls: TlsOptions,
}

/// It sees one configuration, and each revision at one commit, for as long as it lives.
pub struct OneShot {
    pub(crate) control: Client,
    pub(crate) config: Arc<Config>,
    pub(crate) sources: Sources,
    clusters: Arc<Clusters>,
    renders: Arc<Gate>,
    /// By project, URL, chart, tag prefix and target revision.
    revisions: Memo<[String; 5], Result<String, SourceError>>,
    /// By server. A cluster that is away is waited for once, and one that answers stays connected.
    reached: Memo<String, Result<Arc<Cluster>, Trouble>>,
}

impl OneShot {
    /// `embedded` renders, unless the options name repo-servers.
    pub async fn start(
        options: &OneShotOptions,
        embedded: impl RepoServer,
        health_dir: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let health_library = health_dir.map(Library::load).transpose().context("--health-dir")?;
        let dialer = Dialer::new(&options.tls)?;
        for repo_server in &options.repo_servers {
            dialer.channel(repo_server).context("--repo-server")?;
        }
        let (control, config) = connect(&options.control).await.context("cannot read the control cluster")?;
        let (_, frozen) = watch::channel(config.clone());
        let sources = match options.repo_servers.clone() {
            names if names.is_empty() => Sources::embedded(embedded, frozen.clone()),
            names => Sources::new(names, dialer, frozen.clone(), CancellationToken::new()),
        };
        // This budget has no coordinator and so grants nothing: every kind is listed.
        let clusters = Clusters::new(control.clone(), Budget::default(), frozen, health_library);
        let (revisions, reached) = (Memo::new(), Memo::new());
        Ok(Self { control, config, sources, clusters, renders: Gate::for_shard(), revisions, reached })
    }

    /// Every Application in the namespaces that may hold some, whoever manages it.
    pub(crate) async fn applications(&self) -> anyhow::Result<Vec<AppObject>> {
        let listed = self.list(&application_resource(), &self.config.settings.application_namespaces).await;
        listed.context("cannot list the Applications")
    }

    /// The objects of the control namespace and of those that match `further`.
    pub(crate) async fn list(&self, resource: &Resource, further: &NameList) -> Result<Vec<AppObject>, Error> {
        let home = self.config.namespace.as_str();
        let pages = self.control.list(resource, further.is_empty().then_some(home), Selector::default());
        let items = pages.try_collect::<Vec<_>>().await?.into_iter().flat_map(|page| page.items);
        let objects = items.filter_map(|raw| Some(AppObject { header: AppHeader::parse(&raw).ok()?, raw }));
        Ok(objects.filter(|it| it.header.key.namespace == home || further.matches(&it.header.key.namespace)).collect())
    }

    /// NAME, or NAMESPACE/NAME outside the control namespace.
    pub(crate) fn name_of(&self, key: &AppKey) -> String {
        if key.namespace == self.config.namespace { key.name.clone() } else { key.to_string() }
    }

    pub(crate) fn cluster_name(&self, destination: &Destination) -> String {
        let known = self.config.clusters.identify(destination).into_iter().flat_map(|it| [&it.name, &it.server]);
        known.chain([&destination.name, &destination.server]).find(|name| !name.is_empty()).cloned().unwrap_or_default()
    }

    pub(crate) fn admit(&self, app: &Application) -> Result<Scene, String> {
        Scene::admit(&self.config, &self.clusters, app).map_err(|reasons| reasons.join("; "))
    }

    /// Whether the cluster answers.
    pub(crate) async fn reach(&self, scene: &Scene) -> Result<(), Trouble> {
        let ask = async { discover(scene, None).await.map(|_| scene.cluster.clone()) };
        self.reached.get(scene.registration.server.clone(), ask).await.map(drop)
    }

    /// The commit or version that a source is at.
    pub(crate) async fn resolve(&self, project: &str, source: &Source) -> Result<String, SourceError> {
        let Source { repo_url, chart, tag_prefix, target_revision, .. } = source;
        let key = [project, repo_url, chart, tag_prefix, target_revision].map(str::to_owned);
        let ask = async { Ok(self.sources.resolve(project, std::slice::from_ref(source), &[]).await?.concat()) };
        self.revisions.get(key, ask).await
    }

    pub(crate) async fn revisions(&self, app: &Application) -> Result<Vec<String>, SourceError> {
        let answers = app.spec.all_sources().iter().map(|source| self.resolve(app.spec.project_name(), source));
        join_all(answers).await.into_iter().collect()
    }

    pub(crate) async fn load(
        &self,
        target: &mut Target,
        scene: &Scene,
        app: &Application,
        revisions: &[String],
    ) -> Result<Arc<Desired>, Trouble> {
        self.reach(scene).await?;
        let order = Order { sources: app.spec.all_sources(), revisions, hard: false, priority: Priority::Change };
        target.load_from((&self.sources, &self.renders), scene, app, order).await
    }
}

/// A source that a plugin finds by discovery falls to another tool where that plugin is absent, with no error.
/// `target` is a render of the sources of `live`.
pub(crate) fn check_plugins(live: &Application, target: &Target) -> Result<(), String> {
    let single = std::slice::from_ref(&live.status.source_type);
    let stated = if live.spec.sources.is_empty() { single } else { live.status.source_types.as_slice() };
    if stated.iter().zip(target.source_types()).any(|(stated, here)| stated == "Plugin" && here != "Plugin") {
        return Err("A plugin renders it, and none here does; give --repo-server, --plugin-socket-dir or --plugin-dir"
            .to_owned());
    }
    Ok(())
}

/// The control cluster, with its configuration as it is now.
pub(crate) async fn connect(options: &ControlOptions) -> anyhow::Result<(Client, Arc<Config>)> {
    let (client, stop) = (options.connect().await?, CancellationToken::new());
    let _stop_watching = stop.clone().drop_guard();
    argosy_kubernetes::server_version(&client).await?;
    let config = tokio::time::timeout(PATIENCE, watch_config(&client, options, stop)).await.ok().flatten();
    let config = config.with_context(|| {
        format!(
            "cannot list the ConfigMaps, Secrets and AppProjects in {}; check your rights, and that the CRDs are installed",
            options.namespace
        )
    })?;
    Ok((client, config.borrow().clone()))
}

/// Each question is asked once, however many wait for its answer.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    async fn get(&self, key: K, ask: impl Future<Output = V>) -> V {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(|| ask).await.clone()
    }
}
