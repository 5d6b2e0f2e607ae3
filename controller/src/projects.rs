//! Lets a deleted project go once its last application has.

use argosy_kubernetes::{Client, Error, Resource};
use argosy_model::project::Project;
use argosy_service::Backoff;
use serde_json::{Value, json};
use std::time::Duration;

use crate::cluster::unreadable;
use crate::shard::STATUS_WRITE;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub(crate) fn is_held(project: &Project) -> bool {
    project.deletion_timestamp.is_some() && project.finalizers.iter().any(|name| name == FINALIZER)
}

/// Every shard tries, since projects have no owner. The precondition lets one succeed.
pub(crate) async fn release(client: Client, namespace: String, name: String) {
    let resource = Resource::new("argoproj.io", "v1alpha1", "AppProject", "appprojects", true);
    let attempt = async || -> Result<(), Error> {
        let Some(json) = client.get(&resource, Some(&namespace), &name).await? else { return Ok(()) };
        let mut project = Project::parse(&json).map_err(unreadable)?;
        if !is_held(&project) {
            return Ok(());
        }
        project.finalizers.retain(|name| name != FINALIZER);
        let stored: Value = serde_json::from_slice(&json).map_err(unreadable)?;
        let patch = json!({"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"], "finalizers": project.finalizers}});
        client.merge_patch(&resource, Some(&namespace), &name, patch.to_string(), STATUS_WRITE).await.map(drop)
    };
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
    while attempt().await.is_err() {
        backoff.wait().await;
    }
}
