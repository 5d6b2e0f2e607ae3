//! Follows the clusters and the Applications, by one watch for each kind.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use argosy_testbed::{Change, Client, Follower};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    chores::{self, Chore},
    workload::{DEPLOYMENT, KINDS, LABEL, SETTINGS, Workload, contains},
};

pub(crate) struct Observer {
    sight: Arc<Mutex<Sight>>,
    _followers: Vec<Follower>,
}

/// What is wanted, and what has been seen of it.
pub(crate) struct Sight {
    pub(crate) workload: Workload,
    head: String,
    /// By application and object: since when it is as git says.
    right_since: Vec<Option<Instant>>,
    right: usize,
    /// The applications that say they are synced to the head, healthy and at rest.
    settled: HashSet<usize>,
    uids: HashMap<(String, String), String>,
    /// The UIDs of hooks, by application and image.
    pub(crate) hook_runs: HashMap<(usize, String), HashSet<String>>,
    /// Namespaces and names. Nothing is ever removed from git, so all are wrong.
    pub(crate) deletions: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Progress {
    pub(crate) right_objects: usize,
    pub(crate) settled_apps: usize,
}

impl Observer {
    pub(crate) fn start(client: &Client, workload: Workload, head: String, simulate: bool) -> anyhow::Result<Self> {
        let run = workload.name.clone();
        let sight = Arc::new(Mutex::new(Sight::new(workload, head)));
        let chores = simulate.then(|| chores::start_workers(client));
        let mut followers = Vec::new();
        for (api_version, kind) in KINDS {
            let (sight, chores) = (sight.clone(), chores.clone());
            followers.push(client.follow(api_version, kind, (LABEL, &run), move |change| {
                let (Change::Applied(text) | Change::Deleted(text)) = change;
                let Ok(mut live @ Value::Object(_)) = serde_json::from_str(text) else { return };
                (live["apiVersion"], live["kind"]) = (api_version.into(), kind.into());
                let exists = matches!(change, Change::Applied(_));
                sight.lock().see_object(&live, exists);
                if exists
                    && let Some(chores) = &chores
                    && let Some(chore) = Chore::of(&live)
                {
                    chores.send((live, chore)).ok();
                }
            })?);
        }
        let shared = sight.clone();
        followers.push(client.follow("argoproj.io/v1alpha1", "Application", (LABEL, &run), move |change| {
            if let Change::Applied(text) = change
                && let Ok(application) = serde_json::from_str(text)
            {
                shared.lock().see_application(&application);
            }
        })?);
        Ok(Self { sight, _followers: followers })
    }

    pub(crate) fn sight(&self) -> MutexGuard<'_, Sight> {
        self.sight.lock()
    }
}

impl Sight {
    fn new(workload: Workload, head: String) -> Self {
        Self {
            right_since: vec![None; workload.apps * workload.objects],
            workload,
            head,
            right: 0,
            settled: HashSet::new(),
            uids: HashMap::new(),
            hook_runs: HashMap::new(),
            deletions: Vec::new(),
        }
    }

    pub(crate) fn next_version(&mut self, app: usize) {
        self.workload.versions[app] += 1;
        self.mark(app, SETTINGS, false);
    }

    pub(crate) fn next_release(&mut self) {
        self.workload.release += 1;
        (0..self.workload.apps).for_each(|app| self.mark(app, DEPLOYMENT, false));
    }

    pub(crate) fn next_head(&mut self, head: &str) {
        self.head = head.into();
        self.settled.clear();
    }

    pub(crate) fn progress(&self) -> Progress {
        Progress { right_objects: self.right, settled_apps: self.settled.len() }
    }

    /// When the last of its objects became right, if all are.
    pub(crate) fn applied_at(&self, app: usize) -> Option<Instant> {
        let objects = &self.right_since[app * self.workload.objects..][..self.workload.objects];
        objects.iter().try_fold(objects[0]?, |latest, since| Some(latest.max((*since)?)))
    }

    fn mark(&mut self, app: usize, object: usize, is_right: bool) {
        let since = &mut self.right_since[app * self.workload.objects + object];
        self.right = self.right + usize::from(is_right) - usize::from(since.is_some());
        *since = is_right.then(|| since.unwrap_or_else(Instant::now));
    }

    fn see_object(&mut self, live: &Value, exists: bool) {
        let text = |path| live.pointer(path).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (name, uid) = (text("/metadata/name"), text("/metadata/uid"));
        match self.workload.identify(&name) {
            Some((app, None)) if live["kind"] == "Job" => {
                self.hook_runs.entry((app, text("/spec/template/spec/containers/0/image"))).or_default().insert(uid);
                return;
            }
            Some((app, Some(object))) => {
                self.mark(app, object, exists && contains(live, &self.workload.object(app, object)))
            }
            _ => {}
        }
        let key = (text("/metadata/namespace"), name);
        // A new UID betrays a deletion that a broken watch hid.
        let was_deleted = match exists {
            true => self.uids.insert(key.clone(), uid.clone()).is_some_and(|known| known != uid),
            false => self.uids.remove(&key).is_some(),
        };
        self.deletions.extend(was_deleted.then_some(key));
    }

    fn see_application(&mut self, Application { metadata, operation, status }: &Application) {
        let Some((app, _)) = self.workload.identify(&metadata.name) else { return };
        let is_at_rest = operation.is_none() && !["Running", "Terminating"].contains(&&*status.operation_state.phase);
        let is_synced = status.sync.status == "Synced" && status.sync.revision == self.head;
        if is_at_rest && is_synced && status.health.status == "Healthy" {
            self.settled.insert(app);
        } else {
            self.settled.remove(&app);
        }
    }
}

#[derive(Deserialize)]
struct Application {
    metadata: Fields,
    operation: Option<IgnoredAny>,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    sync: Fields,
    health: Fields,
    operation_state: Fields,
}

/// The few leaves that are read, whichever part has them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    status: String,
    revision: String,
    phase: String,
}
