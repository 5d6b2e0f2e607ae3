//! The live view of the control cluster, as shards and coordinators get it.

use std::sync::mpsc;

use argosy_kubernetes::ControlOptions;
use argosy_kubernetes::control::{AppEvent, watch_applications, watch_config};
use futures::StreamExt;

use crate::world::*;

#[test]
fn settings_secrets_projects_and_applications_are_followed_live() {
    let w = World::new();
    let first = w.register("first", &w.cluster);
    let team = w.namespace("team");
    w.app("home");
    w.app_with("away", json!({"metadata": {"namespace": team.name}}));

    let options = ControlOptions {
        kubeconfig: Some(w.cluster.kubeconfig(w.user).unwrap()),
        namespace: w.control.name.clone(),
        application_namespaces: Vec::new(),
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(options.connect()).unwrap();
    let config = runtime.block_on(watch_config(&client, &options, Default::default())).unwrap();
    let current = || config.borrow().clone();
    assert_eq!(current().settings.reconciliation_timeout.as_secs(), 1);
    assert!(current().clusters.get(&first.server).is_some() && current().project("default").is_ok());

    let (sender, events) = mpsc::channel();
    let forward = move |event| {
        let _ = sender.send(event);
        std::future::ready(())
    };
    runtime.spawn(watch_applications(&client, config.clone()).for_each(forward));
    let next_list = || {
        let mut namespaces = Vec::new();
        until("a list is complete", || {
            events.try_iter().any(|event| {
                if let AppEvent::Listed(app) = &event {
                    namespaces.push(app.header.key.namespace.clone());
                }
                matches!(event, AppEvent::ListDone)
            })
        });
        namespaces
    };
    assert_eq!(next_list(), [w.control.name.as_str()]);

    let parameters = json!({"data": {"application.namespaces": team.name}});
    w.control.apply(&object("v1", "ConfigMap", "argocd-cmd-params-cm").with(parameters));
    assert_eq!(next_list(), [w.control.name.as_str(), team.name.as_str()]);

    w.settings(json!({"resource.exclusions": [{"kinds": ["Secret"]}]}));
    until("the exclusion holds", || current().settings.is_excluded("", "Secret", IN_CLUSTER));
    w.settings(json!({"resource.exclusions": "- [", "installationID": "next"}));
    until("the bad value was read", || current().settings.tracking.installation_id == "next");
    assert!(current().settings.is_excluded("", "Secret", IN_CLUSTER));

    w.project("shop", json!({}));
    w.argo_secret("repository", "git", json!({"url": w.repo.url, "project": "shop"}));
    let unlabel = json!({"metadata": {"labels": null}});
    w.control.edit(&object("v1", "Secret", "cluster-first"), unlabel);
    until("the project and the repository are there, and the cluster is gone", || {
        let config = current();
        config.project("shop").is_ok()
            && config.repositories.is_scoped_to(&w.repo.url, "shop")
            && config.clusters.get(&first.server).is_none()
    });
}
