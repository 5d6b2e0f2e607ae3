//! Looks for orphans by slow lists of metadata, with no watch.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_engine::orphans::Root;
use argosy_engine::tracking::Header;
use argosy_kubernetes::{Error, ErrorKind, Resource, Selector};
use argosy_model::resource::GroupKind;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Cluster;
use super::feed::unreadable;

/// Between two requests.
const PACE: Duration = Duration::from_millis(50);
/// The pause after a round is at least so many times as long as the round, however many kinds and objects there are.
const REST: u32 = 10;
/// With more namespaces than this, one list of the whole cluster is cheaper than a list of each.
const FEW_NAMESPACES: usize = 3;

/// Wants to hear of the roots in one namespace, for as long as it lives.
pub(crate) trait Surveyor: Send + Sync {
    fn namespace(&self) -> &str;
    fn report(&self, roots: &[Root]);
}

/// Goes on until it is dropped.
pub(crate) struct Survey {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    surveyors: Mutex<Vec<Weak<dyn Surveyor>>>,
    found: Mutex<HashMap<String, Arc<[Root]>>>,
    hurry: Notify,
}

impl Cluster {
    pub(crate) fn survey(self: &Arc<Self>) -> Arc<Survey> {
        let mut known = self.survey.lock();
        known.upgrade().unwrap_or_else(|| {
            let shared = Arc::<Shared>::default();
            let task = AbortOnDropHandle::new(tokio::spawn(run(self.clone(), shared.clone())));
            let survey = Arc::new(Survey { shared, _task: task });
            *known = Arc::downgrade(&survey);
            survey
        })
    }
}

impl Survey {
    /// Reports at once if the namespace has been surveyed.
    pub(crate) fn add(&self, surveyor: &Arc<impl Surveyor + 'static>) {
        self.shared.surveyors.lock().push(Arc::downgrade(surveyor) as Weak<dyn Surveyor>);
        let roots = self.shared.found.lock().get(surveyor.namespace()).cloned();
        match roots {
            Some(roots) => surveyor.report(&roots),
            None => self.hurry(),
        }
    }

    /// Cuts the pause short. The pace holds.
    pub(crate) fn hurry(&self) {
        self.shared.hurry.notify_one();
    }
}

impl Shared {
    fn surveyors(&self) -> Vec<Arc<dyn Surveyor>> {
        let mut surveyors = self.surveyors.lock();
        surveyors.retain(|surveyor| surveyor.strong_count() > 0);
        surveyors.iter().filter_map(Weak::upgrade).collect()
    }
}

async fn run(cluster: Arc<Cluster>, shared: Arc<Shared>) {
    let mut pause = Duration::MAX;
    loop {
        let _ = tokio::time::timeout(pause, shared.hurry.notified()).await;
        let started = Instant::now();
        let namespaces = shared.surveyors().iter().map(|surveyor| surveyor.namespace().to_owned()).collect();
        // Half a round would show orphans as gone. The outage is reported by those who compare.
        if let Ok(found) = round(&cluster, &namespaces).await {
            shared.found.lock().clone_from(&found);
            for surveyor in shared.surveyors() {
                found.get(surveyor.namespace()).inspect(|roots| surveyor.report(roots));
            }
        }
        pause = cluster.config.borrow().settings.watch_limits.poll_interval.max(started.elapsed() * REST);
    }
}

async fn round(cluster: &Cluster, namespaces: &BTreeSet<String>) -> Result<HashMap<String, Arc<[Root]>>, Error> {
    let settings = cluster.config.borrow().settings.clone();
    let whole_cluster = namespaces.len() > FEW_NAMESPACES && cluster.registration.lock().namespaces.is_empty();
    let scopes: Vec<_> =
        if whole_cluster { vec![None] } else { namespaces.iter().map(|name| Some(name.as_str())).collect() };
    let mut found: HashMap<_, _> = namespaces.iter().map(|name| (name.clone(), Vec::new())).collect();
    let is_surveyed = |each: &Resource| {
        each.namespaced && each.watchable && !settings.is_excluded(&each.group, &each.kind, &cluster.server)
    };
    let resources = cluster.catalog.current().await?.preferred_resources();
    for resource in resources.into_iter().filter(is_surveyed) {
        let kind = GroupKind::new(&resource.group, &resource.kind);
        for scope in &scopes {
            let mut pages = cluster.client.list_metadata(&resource, *scope, Selector::default());
            while let Some(page) = pages.next().await {
                sleep(PACE).await;
                let items = match page {
                    Ok(page) => page.items,
                    // With no answer at all it is the cluster that is away, and not just this kind's own server.
                    Err(error)
                        if error.code().is_none()
                            || matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::Gone) =>
                    {
                        return Err(error);
                    }
                    Err(_) => break,
                };
                for item in items {
                    let header = Header::parse(&item).map_err(unreadable)?;
                    if let Some(roots) = found.get_mut(&header.namespace) {
                        roots.extend(Root::of(&kind, &header, &settings.tracking));
                    }
                }
            }
        }
    }
    Ok(found.into_iter().map(|(namespace, roots)| (namespace, roots.into())).collect())
}
