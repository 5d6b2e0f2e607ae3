//! What all applications of a shard share.

use std::collections::HashSet;
use std::sync::Arc;

use argosy_engine::health::Library;
use argosy_kubernetes::control::Config;
use argosy_kubernetes::{Client, WriteOptions};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::budget::Budget;
use crate::cluster::Clusters;
use crate::events::Events;
use crate::inspection::Inspection;
use crate::journal::Journal;
use crate::membership::Membership;
use crate::queue::{Gate, StatusWrites};
use crate::sets::Sets;
use crate::sources::Sources;

/// Not the manager that applies manifests, or an application of applications would take its children's status for its own.
pub(crate) const STATUS_WRITE: WriteOptions = WriteOptions::new("argosy");

pub(crate) struct Shard {
    pub(crate) control: Client,
    pub(crate) config: watch::Receiver<Arc<Config>>,
    pub(crate) membership: Membership,
    pub(crate) sources: Sources,
    pub(crate) clusters: Arc<Clusters>,
    pub(crate) sets: Sets,
    pub(crate) events: Events,
    pub(crate) journal: Journal,
    pub(crate) inspection: Arc<Inspection>,
    /// Every application of the fleet, by its name in tracking ids.
    pub(crate) instances: Mutex<HashSet<String>>,
    /// For requests to API servers.
    pub(crate) requests: Arc<Gate>,
    pub(crate) renders: Arc<Gate>,
    pub(crate) status_writes: StatusWrites,
    pub(crate) bookkeeping: Arc<Gate>,
}

impl Shard {
    pub(crate) fn new(
        control: Client,
        config: watch::Receiver<Arc<Config>>,
        membership: Membership,
        budget: Budget,
        sources: Sources,
        inspection: Arc<Inspection>,
        health_library: Option<Library>,
    ) -> Arc<Self> {
        Arc::new(Self {
            clusters: Clusters::new(control.clone(), budget, config.clone(), health_library),
            events: Events::start(control.clone()),
            sets: Sets::default(),
            journal: inspection.journal.clone(),
            inspection,
            instances: Mutex::default(),
            control,
            config,
            membership,
            sources,
            requests: Gate::for_shard(),
            renders: Gate::for_shard(),
            status_writes: StatusWrites::new(),
            bookkeeping: Gate::for_bookkeeping(),
        })
    }
}
