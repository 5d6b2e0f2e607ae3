//! The state of every Application and set, kept from the watches that a coordinator has anyway.

mod details;
mod journal;
mod listing;
mod routes;
mod summary;
#[cfg(test)]
mod tests;
mod words;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::sync::{Arc, OnceLock};

use argosy_kubernetes::control::{AppEvent, AppObject, Config};
use argosy_sharding::Assignment;
use journal::Journal;
use listing::Listing;
use parking_lot::Mutex;
pub(crate) use routes::routes;
use summary::{Summary, problem_of_set};
use tokio::sync::watch;
use words::Words;

#[derive(Default)]
pub(crate) struct Fleet {
    index: Mutex<Index>,
    config: OnceLock<watch::Receiver<Arc<Config>>>,
    /// Differs between processes, so that none takes another's cursor for its own.
    hasher: RandomState,
}

#[derive(Default)]
struct Index {
    applications: Journal<Summary>,
    /// Each with its problem.
    sets: Journal<String>,
    words: Words,
    was_listed: bool,
    is_listing: bool,
}

impl Fleet {
    pub(crate) fn follow(&self, config: watch::Receiver<Arc<Config>>) {
        self.config.get_or_init(|| config);
    }

    pub(crate) fn config(&self) -> Option<Arc<Config>> {
        self.config.get().map(|config| config.borrow().clone())
    }

    pub(crate) fn record_application(&self, event: &AppEvent) {
        let Index { applications, words, was_listed, is_listing, .. } = &mut *self.index.lock();
        record(applications, event, |app| Summary::of(app, words));
        *is_listing = matches!(event, AppEvent::Listing | AppEvent::Listed(_));
        *was_listed |= !*is_listing;
    }

    pub(crate) fn record_set(&self, event: &AppEvent) {
        record(&mut self.index.lock().sets, event, problem_of_set);
    }

    /// `None` until the Applications have been listed once.
    fn listing(&self, assignment: &Assignment, since: &str) -> Option<Listing> {
        let (config, index) = (self.config()?, self.index.lock());
        let era = self.era(&config, assignment);
        index.was_listed.then(|| Listing::of(&index, &config, assignment, &era, since))
    }

    /// Changes with whatever gives applications their cluster and their shard.
    fn era(&self, config: &Config, assignment: &Assignment) -> String {
        let registered = config.clusters.registered().iter().map(|(_, cluster)| cluster);
        let clusters: Vec<_> = (registered.chain(config.clusters.iter()))
            .map(|cluster| (&cluster.server, &cluster.name, cluster.skips_reconcile(), cluster.is_claimed()))
            .collect();
        format!("{:x}", self.hasher.hash_one((clusters, config.settings.clusters as u8, assignment.epoch())))
    }
}

fn record<T: PartialEq>(journal: &mut Journal<T>, event: &AppEvent, summarize: impl FnOnce(&AppObject) -> T) {
    match event {
        AppEvent::Listing => journal.begin_list(),
        AppEvent::Listed(object) | AppEvent::Applied(object) => {
            journal.put(&object.header.key, stamp(&object.header.resource_version), summarize(object));
        }
        AppEvent::ListDone => journal.end_list(),
        AppEvent::Deleted(object) => journal.remove(&object.header.key),
    }
}

fn stamp(resource_version: &str) -> u32 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(resource_version) as u32
}
