//! Destination clusters: their connections, and what is known of their objects.

mod catalog;
mod feed;
mod glance;
mod kin;
mod metrics;
mod onlookers;
mod refusal;
mod report;
mod store;
mod survey;
mod view;
mod writer;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use argosy_engine::health::Library;
use argosy_engine::live::Lens;
use argosy_kubernetes::control::Config;
use argosy_kubernetes::{Client, Error};
use argosy_model::cluster::{self, IN_CLUSTER_SERVER};
use catalog::Catalog;
pub(crate) use feed::unreadable;
use feed::{Feed, Scope};
pub(crate) use glance::Glance;
pub(crate) use kin::Kin;
use onlookers::{Onlookers, shared};
use parking_lot::Mutex;
pub(crate) use report::Report;
pub(crate) use store::version_of;
pub(crate) use survey::{Survey, Surveyor};
use tokio::sync::watch;
use tokio::time::Instant;
pub(crate) use view::{Aim, Effort, View};
pub(crate) use writer::{Halt, WRITES_AT_ONCE, Writer, dry_run};

use crate::budget::Budget;
use crate::queue::Gate;

/// The clusters that this shard's applications use. Each lives as long as one of them holds it.
pub(crate) struct Clusters {
    control: Client,
    budget: Budget,
    config: watch::Receiver<Arc<Config>>,
    health_library: Option<Library>,
    /// By server, the newest last. Applications learn of new credentials one by one, so there may be several.
    open: Mutex<HashMap<String, Vec<Weak<Cluster>>>>,
}

pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) gate: Arc<Gate>,
    registration: Mutex<Arc<cluster::Cluster>>,
    server: String,
    pub(crate) lens: Arc<Lens>,
    budget: Budget,
    config: watch::Receiver<Arc<Config>>,
    feeds: Mutex<HashMap<Scope, Weak<Feed>>>,
    survey: Mutex<Weak<Survey>>,
    onlookers: Onlookers,
    /// When we last wrote a CRD, which the server takes a moment to act on.
    redefined_at: Mutex<Option<Instant>>,
}

impl Clusters {
    pub(crate) fn new(
        control: Client,
        budget: Budget,
        config: watch::Receiver<Arc<Config>>,
        health_library: Option<Library>,
    ) -> Arc<Self> {
        let clusters = Arc::new(Self { control, budget, config, health_library, open: Mutex::default() });
        metrics::register(Arc::downgrade(&clusters));
        clusters
    }

    /// New credentials, or settings that change what objects mean, give a new cluster that starts from nothing.
    pub(crate) fn connect(&self, registration: &Arc<cluster::Cluster>, config: &Config) -> Result<Arc<Cluster>, Error> {
        let lens = Lens::new(&config.settings).with_health_library(self.health_library.clone());
        let mut open = self.open.lock();
        let fits = |cluster: &Arc<Cluster>| {
            *cluster.lens == lens && cluster.registration.lock().connection == registration.connection
        };
        if let Some(cluster) = open.get(&registration.server).into_iter().flatten().filter_map(Weak::upgrade).find(fits)
        {
            *cluster.registration.lock() = registration.clone();
            return Ok(cluster);
        }
        let client = match registration.server.as_str() {
            _ if registration.is_in_cluster() => self.control.separate(),
            IN_CLUSTER_SERVER => self.control.with_credentials_of(&registration.connection)?,
            _ => Client::for_cluster(&registration.connection)?,
        };
        let cluster = Arc::new(Cluster {
            catalog: Catalog::new(client.clone(), self.config.clone()),
            client,
            gate: Gate::for_cluster(),
            registration: Mutex::new(registration.clone()),
            server: registration.server.clone(),
            lens: Arc::new(lens),
            budget: self.budget.clone(),
            config: self.config.clone(),
            feeds: Mutex::default(),
            survey: Mutex::default(),
            onlookers: Onlookers::new(),
            redefined_at: Mutex::default(),
        });
        open.retain(|_, clusters| {
            clusters.retain(|cluster| cluster.strong_count() > 0);
            !clusters.is_empty()
        });
        open.entry(registration.server.clone()).or_default().push(Arc::downgrade(&cluster));
        Ok(cluster)
    }
}

/// Sleeps for `pollInterval`, which may be changed meanwhile.
async fn poll_pause(mut config: watch::Receiver<Arc<Config>>) {
    let start = Instant::now();
    loop {
        let left = config.borrow_and_update().settings.watch_limits.poll_interval.saturating_sub(start.elapsed());
        tokio::select! {
            () = tokio::time::sleep(left) => return,
            Ok(()) = config.changed() => {}
        }
    }
}

impl Cluster {
    fn feed(&self, scope: &Scope) -> Arc<Feed> {
        shared(&self.feeds, scope, || Feed::start(self, scope, None))
    }
}
