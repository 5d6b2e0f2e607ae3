//! A handle on one Application, which acts on it as Argo CD's API server and `kubectl` do.

use std::sync::Arc;

use argosy_testbed::Cluster;

use super::{ARGO_API, Manifest, Value, json, namespace::covers, object, until_some};

pub(crate) struct App {
    pub(crate) name: String,
    reference: Value,
    cluster: Arc<Cluster>,
}

impl App {
    pub(super) fn of(cluster: &Arc<Cluster>, live: &Value) -> Self {
        let [name, namespace] = ["name", "namespace"].map(|field| live["metadata"][field].as_str().unwrap());
        Self {
            name: name.into(),
            reference: object(ARGO_API, "Application", name).inside(namespace),
            cluster: cluster.clone(),
        }
    }

    /// The whole Application, or null.
    #[track_caller]
    pub(crate) fn live(&self) -> Value {
        self.cluster.get(&self.reference).unwrap().unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn status(&self) -> Value {
        self.live()["status"].take()
    }

    /// An entry of `status.resources`, or null.
    pub(crate) fn resource(&self, kind: &str, name: &str) -> Value {
        find(&self.status()["resources"], &json!({"kind": kind, "name": name})).cloned().unwrap_or_default()
    }

    /// A merge patch, or a JSON patch if `change` is an array.
    #[track_caller]
    pub(crate) fn edit(&self, change: Value) {
        self.cluster.patch(&self.reference, &change).unwrap();
    }

    /// Asks for deletion, and waits until the Application is gone.
    #[track_caller]
    pub(crate) fn delete(&self) {
        self.start_deletion();
        self.until("is gone", Value::is_null);
    }

    #[track_caller]
    pub(crate) fn start_deletion(&self) {
        self.cluster.delete(&self.reference).unwrap();
    }

    /// Waits until `condition` holds for the whole Application, and returns that.
    #[track_caller]
    pub(crate) fn until(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        until_some(&format!("{} {what}", self.name), || Some(self.live()).filter(&condition))
    }

    /// Waits until no operation is pending and the status has all that `expected` has, and returns the status. Null
    /// stands for absent, as in `{"sync": {"status": "OutOfSync"}, "conditions": null}`.
    #[track_caller]
    pub(crate) fn until_status(&self, expected: Value) -> Value {
        let reached = |app: &Value| app["operation"].is_null() && covers(&app["status"], &expected);
        self.until(&format!("has no operation and the status {expected}"), reached)["status"].take()
    }

    /// `verdict` is `Synced`, `OutOfSync` or `Unknown`.
    #[track_caller]
    pub(crate) fn until_sync(&self, verdict: &str) -> Value {
        self.until_status(json!({"sync": {"status": verdict}}))
    }

    #[track_caller]
    pub(crate) fn until_synced_to(&self, revision: &str) -> Value {
        self.until_status(json!({"sync": {"status": "Synced", "revision": revision}}))
    }

    #[track_caller]
    pub(crate) fn until_health(&self, health: &str) -> Value {
        self.until_status(json!({"health": {"status": health}}))
    }

    /// Waits for a condition of this type, and returns its message.
    #[track_caller]
    pub(crate) fn until_condition(&self, kind: &str) -> String {
        until_some(&format!("{} has the condition {kind}", self.name), || {
            Some(find(&self.status()["conditions"], &json!({"type": kind}))?["message"].as_str()?.to_owned())
        })
    }

    /// Waits until it is `Unknown`, with a condition of this type whose message has all of `words`.
    #[track_caller]
    pub(crate) fn until_unknown(&self, kind: &str, words: &[&str]) {
        let explains = |condition: &Value| {
            let message = condition["message"].as_str().unwrap_or_default();
            condition["type"] == kind && words.iter().all(|word| message.contains(word))
        };
        self.until(&format!("is Unknown, with a {kind} that says {words:?}"), |app| {
            let mut conditions = app["status"]["conditions"].as_array().into_iter().flatten();
            app["status"]["sync"]["status"] == "Unknown" && conditions.any(explains)
        });
    }

    /// Waits until it is synced to `revision`, with no condition left.
    #[track_caller]
    pub(crate) fn until_clean_at(&self, revision: &str) -> Value {
        self.until_status(json!({"sync": {"status": "Synced", "revision": revision}, "conditions": null}))
    }

    /// Asks for a refresh, waits for the answer, and returns the status.
    #[track_caller]
    pub(crate) fn refresh(&self) -> Value {
        self.refresh_as("normal")
    }

    /// `depth` is `normal` or `hard`.
    #[track_caller]
    pub(crate) fn refresh_as(&self, depth: &str) -> Value {
        self.edit(json!({}).argo("refresh", depth));
        let answered = |app: &Value| app["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null();
        self.until("loses its refresh annotation", answered)["status"].take()
    }

    /// Syncs, demands success, and returns `status.operationState`.
    #[track_caller]
    pub(crate) fn sync(&self) -> Value {
        let state = self.sync_with(json!({}));
        assert_eq!(state["phase"], "Succeeded", "{}", state["message"]);
        state
    }

    /// Syncs with an `operation.sync` such as `{"prune": true}`, and returns `status.operationState`, however it ended.
    #[track_caller]
    pub(crate) fn sync_with(&self, sync: Value) -> Value {
        self.start_operation(json!({"sync": sync}));
        self.until_operation_ends()
    }

    /// Writes `operation`, with the spec's sync options unless it has its own.
    #[track_caller]
    pub(crate) fn start_operation(&self, operation: Value) {
        let options = self.live()["spec"]["syncPolicy"]["syncOptions"].clone();
        let base = json!({"initiatedBy": {"username": "tester"}, "sync": {"syncOptions": options}});
        self.edit(json!({"operation": base.with(operation), "status": {"operationState": null}}));
    }

    /// Waits until the message of a running operation has these words, and returns `status.operationState`.
    #[track_caller]
    pub(crate) fn until_operation_says(&self, words: &str) -> Value {
        let says = |app: &Value| {
            let state = &app["status"]["operationState"];
            state["phase"] == "Running" && state["message"].as_str().is_some_and(|message| message.contains(words))
        };
        self.until(&format!("has an operation that says {words:?}"), says)["status"]["operationState"].take()
    }

    /// Syncs, demands a failure whose message has these words, and returns `status.operationState`.
    #[track_caller]
    pub(crate) fn sync_fails(&self, words: &str) -> Value {
        let state = self.sync_with(json!({"prune": true}));
        assert!(state["phase"] != "Succeeded" && state["message"].as_str().unwrap().contains(words), "{state:#}");
        state
    }

    pub(crate) fn approve_deletion(&self) {
        self.edit(json!({}).argo("deletion-approved", &jiff::Timestamp::now().to_string()));
    }

    /// Returns `status.operationState`.
    #[track_caller]
    pub(crate) fn until_operation_ends(&self) -> Value {
        let ended =
            |app: &Value| app["operation"].is_null() && app["status"]["operationState"]["finishedAt"].is_string();
        self.until("ends its operation", ended)["status"]["operationState"].take()
    }
}

fn find<'a>(list: &'a Value, pattern: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| covers(item, pattern))
}
