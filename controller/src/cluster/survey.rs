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

use super::feed::unreadable;
use super::{Cluster, poll_pause};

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
    let mut by_kind = HashMap::new();
    shared.hurry.notified().await;
    loop {
        let started = Instant::now();
        let namespaces = shared.surveyors().iter().map(|surveyor| surveyor.namespace().to_owned()).collect();
        // Half a round would show orphans as gone. The outage is reported by those who compare.
        if let Ok(found) = round(&cluster, &namespaces, &mut by_kind).await {
            shared.found.lock().clone_from(&found);
            for surveyor in shared.surveyors() {
                found.get(surveyor.namespace()).inspect(|roots| surveyor.report(roots));
            }
        }
        tokio::select! {
            _ = futures::future::join(poll_pause(cluster.config.clone()), sleep(started.elapsed() * REST)) => {}
            () = shared.hurry.notified() => {}
        }
    }
}

/// Each with its namespace.
type Roots = Vec<(String, Root)>;

/// `by_kind` has what earlier rounds found, which stands for a kind that cannot be listed now.
async fn round(
    cluster: &Cluster,
    namespaces: &BTreeSet<String>,
    by_kind: &mut HashMap<GroupKind, Roots>,
) -> Result<HashMap<String, Arc<[Root]>>, Error> {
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
            let mut listed = Roots::new();
            let mut pages = cluster.client.list_metadata(&resource, *scope, Selector::default());
            let is_whole = loop {
                let Some(page) = pages.next().await else { break true };
                sleep(PACE).await;
                let items = match page {
                    Ok(page) => page.items,
                    // With no answer at all it is the cluster that is away, and not just this kind's own server.
                    Err(error) if error.code().is_none() || error.kind() == ErrorKind::Unauthorized => {
                        return Err(error);
                    }
                    Err(error) => break error.kind() == ErrorKind::NotFound,
                };
                for item in items {
                    let header = Header::parse(&item).map_err(unreadable)?;
                    if namespaces.contains(&header.namespace) {
                        listed
                            .extend(Root::of(&kind, &header, &settings.tracking).map(|root| (header.namespace, root)));
                    }
                }
            };
            if is_whole {
                let mut known = by_kind.remove(&kind).unwrap_or_default();
                known.retain(|(name, _)| namespaces.contains(name) && scope.is_some_and(|scope| scope != name));
                known.append(&mut listed);
                by_kind.extend((!known.is_empty()).then(|| (kind.clone(), known)));
            }
        }
        for (namespace, root) in by_kind.get(&kind).into_iter().flatten() {
            found.get_mut(namespace).into_iter().for_each(|roots| roots.push(root.clone()));
        }
    }
    Ok(found.into_iter().map(|(namespace, roots)| (namespace, roots.into())).collect())
}
