//! What a shard shows of its applications on demand: to the coordinator, and to Argo CD's API server.
//!
//! An application's task hands out a [`Sight`] through its `window`. All reading is then done by whoever asked.

mod argocd;
mod diff;
mod grpc;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use argocd::Redis;
use argosy_engine::changes::{Portrait, Subject};
use argosy_engine::desired::Desired;
use argosy_kubernetes::Client;
use argosy_model::application::{AppKey, Destination};
use argosy_model::cluster::Cluster;
use argosy_model::project::Project;
use argosy_model::settings::Settings;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
pub(crate) use window::Frame;
use window::Window;

use crate::cluster::Glance;
use crate::journal::Journal;
use crate::shard::Shard;
use crate::trouble::Trouble;

const DIFFS_AT_ONCE: usize = 8;
/// For one application. The cluster has a bound of its own.
const READS_AT_ONCE: usize = 8;

pub(crate) struct Inspection {
    pub(crate) journal: Journal,
    windows: Mutex<HashMap<AppKey, Arc<Window>>>,
    diffs: Semaphore,
    redis: Option<Arc<Redis>>,
}

impl Inspection {
    pub(crate) fn new(redis: Option<Redis>) -> Arc<Self> {
        let (journal, windows) = Default::default();
        Arc::new(Self { journal, windows, diffs: Semaphore::new(DIFFS_AT_ONCE), redis: redis.map(Arc::new) })
    }

    /// Notes that an Application of the fleet has come, changed or gone.
    pub(crate) fn count(&self, old: Option<&Destination>, new: Option<&Destination>) {
        if let Some(redis) = &self.redis {
            redis.census.lock().count(old, new);
        }
    }

    /// Every Application has been counted.
    pub(crate) fn complete_count(&self) {
        self.redis.iter().for_each(|redis| redis.census.lock().is_complete = true);
    }

    fn window(&self, app: &AppKey) -> Option<Arc<Window>> {
        self.windows.lock().get(app).cloned()
    }
}

/// Looks after Argo CD's Redis, if there is one. Never returns.
pub(crate) async fn keep(shard: Arc<Shard>) {
    match &shard.inspection.redis {
        Some(redis) => argocd::keep(&shard, redis).await,
        None => std::future::pending().await,
    }
}

/// An application as its shard knows it at one moment, with the means to read more.
pub(crate) struct Sight {
    pub(crate) revisions: Vec<String>,
    pub(crate) subjects: Vec<Subject>,
    /// Why the manifests are unknown, if they are. The live objects can still be shown.
    pub(crate) doubt: Option<String>,
    /// `managedNamespaceMetadata` as last synced and as wanted, if they differ.
    pub(crate) namespace_metadata: Option<[Value; 2]>,
    /// The destination's.
    pub(crate) namespace: String,
    pub(crate) desired: Arc<Desired>,
    pub(crate) glance: Glance,
    /// For dry-runs.
    pub(crate) client: Result<Client, String>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) project: Arc<Project>,
    pub(crate) registration: Arc<Cluster>,
}

impl Sight {
    async fn portray(&self, subject: &Subject) -> Result<Portrait, Trouble> {
        self.glance.portray(subject, self.client.as_ref(), &self.settings.display.masked_annotations).await
    }
}
