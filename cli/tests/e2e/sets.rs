//! ApplicationSets. Plugins and SCM providers are mocks on loopback.

mod command;
mod generators;
mod managing;
mod rolling;
mod schedule;

use crate::mock::{Call, Mock};

use crate::world::*;

const REFRESH: &str = "application-set-refresh";

/// A handle on the set `set`, whose Applications are named by the parameter `name`, and show `note` as an annotation.
struct Set<'a>(&'a World);

fn manifest(w: &World, name: &str, spec: Value) -> Value {
    let template = json!({
        "metadata": {"name": "{{.name}}", "annotations": {"note": "{{index . \"note\" | default \"\"}}"}},
        "spec": {
            "project": "default",
            "source": {"repoURL": w.repo.url, "path": "{{.name}}"},
            "destination": {"server": IN_CLUSTER, "namespace": w.work.name},
        },
    });
    let base = json!({"goTemplate": true, "goTemplateOptions": ["missingkey=error"], "template": template});
    object(ARGO_API, "ApplicationSet", name).with(json!({"spec": base.with(spec)}))
}

/// The spec of a set with one list, as in `a=note b`.
fn listing(elements: &str) -> Value {
    let element = |text: &str| {
        let (name, note) = text.split_once('=').unwrap_or((text, ""));
        json!({"name": name, "note": note})
    };
    json!({"generators": [{"list": {"elements": elements.split_whitespace().map(element).collect::<Value>()}}]})
}

fn application(name: &str) -> Value {
    object(ARGO_API, "Application", name)
}

fn parameters(w: &World, values: Value) {
    w.control.apply(&object("v1", "ConfigMap", "argocd-cmd-params-cm").with(json!({"data": values})));
}

/// The fleet's writes to sets, and those that it made to Applications for a set.
fn set_writes(w: &World, since: argosy_testbed::Mark) -> Vec<String> {
    let writes = w.requests(since).into_iter().filter(|request| request.is_write() && request.group == "argoproj.io");
    let for_sets = writes.filter(|write| write.verb == "delete" || write.uri.contains("argosy-applicationset"));
    for_sets.map(|write| format!("{} {} {}", write.verb, write.resource, write.name)).collect()
}

impl<'a> Set<'a> {
    fn apply(w: &'a World, spec: Value) -> Self {
        w.control.apply(&manifest(w, "set", spec));
        Self(w)
    }

    fn reference() -> Value {
        object(ARGO_API, "ApplicationSet", "set")
    }

    fn live(&self) -> Value {
        self.0.control.live(&Self::reference())
    }

    /// The Applications of the control namespace, in the form that [`listing`] takes.
    fn made(&self) -> String {
        let show = |app: &Value| {
            let [name, note] = [&app["metadata"]["name"], &app["metadata"]["annotations"]["note"]]
                .map(|it| it.as_str().unwrap_or_default());
            format!("{name}={note}").trim_end_matches('=').to_owned()
        };
        let apps = self.0.cluster.list(ARGO_API, "Application", Some(&self.0.control.name)).unwrap();
        apps.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn until_made(&self, expected: &str) {
        until(&format!("the set has made {expected:?}"), || self.made() == expected);
    }

    /// Waits until a condition is true, with a message that has `words`.
    #[track_caller]
    fn until_condition(&self, kind: &str, words: &str) {
        let says = |it: &Value| {
            it["type"] == kind && it["status"] == "True" && it["message"].as_str().unwrap().contains(words)
        };
        until(&format!("the set has {kind} with {words:?}"), || {
            self.live()["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(says))
        });
    }

    /// Returns once every generator has run again, and a whole pass after that has ended.
    #[track_caller]
    fn refresh(&self) {
        self.0.control.edit(&Self::reference(), json!({}).argo(REFRESH, "true"));
        until("the set is refreshed", || {
            self.live()["metadata"]["annotations"][format!("argocd.argoproj.io/{REFRESH}")].is_null()
        });
    }
}

impl Drop for Set<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- made {:.500}\n--- status {:.4000}", self.made(), self.live()["status"].to_string());
        }
    }
}
