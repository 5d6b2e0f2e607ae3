//! Keeps the Kubernetes version on the cluster Secrets that ask for it, so that cluster generators can select by it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use argosy_kubernetes::{Client, server_version};
use argosy_model::application::AppKey;
use argosy_model::cluster::{Cluster, IN_CLUSTER_SERVER};
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::outside::secrets;
use super::roster::pen;
use crate::pen::Pen;
use crate::shard::{STATUS_WRITE, Shard};

const LABEL: &str = "argocd.argoproj.io/kubernetes-version";
const INTERVAL: Duration = Duration::from_secs(60);

/// A change of a Secret ends its task, and so starts another at once.
pub(super) async fn keep(shard: &Arc<Shard>) {
    let (mut config, mut slots) = (shard.config.clone(), shard.membership.changes());
    let mut running = HashMap::<AppKey, (Arc<Cluster>, CancellationToken)>::new();
    let mut tasks = JoinSet::new();
    loop {
        let current = config.borrow_and_update().clone();
        let asking = current.clusters_to_label().filter_map(|(key, server)| Some((key, current.clusters.get(server)?)));
        let wanted: HashMap<_, _> = asking.collect();
        let outdated = running.iter().filter(|(key, (cluster, _))| wanted.get(key) != Some(&cluster));
        outdated.for_each(|(_, (_, dismissed))| dismissed.cancel());
        for (key, cluster) in wanted {
            let dismissed = CancellationToken::new();
            if let Some(pen) = (!running.contains_key(&key)).then(|| pen(shard, &key, dismissed.clone())).flatten() {
                running.insert(key.clone(), (cluster.clone(), dismissed));
                tasks.spawn(poll(shard.clone(), key, cluster.clone(), pen));
            }
        }
        tokio::select! {
            Ok(()) = config.changed() => {}
            Ok(()) = slots.changed() => {}
            Some(Ok(key)) = tasks.join_next() => drop(running.remove(&key)),
            else => std::future::pending().await,
        }
    }
}

async fn poll(shard: Arc<Shard>, secret: AppKey, cluster: Arc<Cluster>, pen: Pen) -> AppKey {
    let keep_current = async {
        let mut is_failing = false;
        loop {
            let outcome = label(&shard, &secret, &cluster, &pen).await;
            if let Some(error) = outcome.as_ref().err().filter(|_| !is_failing) {
                tracing::warn!(%secret, error = format!("{error:#}"), "cannot label a cluster with its version");
            }
            is_failing = outcome.is_err();
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = pen.laid_down() => {}
        () = keep_current => {}
    }
    secret
}

async fn label(shard: &Shard, secret: &AppKey, cluster: &Cluster, pen: &Pen) -> anyhow::Result<()> {
    let client = match cluster.server.as_str() {
        _ if cluster.is_in_cluster() => shard.control.clone(),
        IN_CLUSTER_SERVER => shard.control.with_credentials_of(&cluster.connection)?,
        _ => Client::for_cluster(&cluster.connection)?,
    };
    let version = server_version(&client).await.context("cannot read the version")?;
    if cluster.labels.get(LABEL) != Some(&version) {
        let (resource, patch) = (secrets(), json!({"metadata": {"labels": {LABEL: version}}}).to_string());
        pen.ready().await;
        pen.write(shard.control.merge_patch(&resource, Some(&secret.namespace), &secret.name, patch, STATUS_WRITE))
            .await??;
    }
    Ok(())
}
