//! Reads how Argo CD is set up in the control namespace.

use anyhow::Context;
use argosy_kubernetes::{Error, Resource, Selector};
use argosy_model::secret::Secret;
use argosy_model::settings::ConfigMaps;
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::findings::{Found, Topic};
use super::workloads::Installation;
use super::{secrets, settings};
use crate::one_shot::OneShot;

/// With no `whole_fleet`, a repository's Secret is reported by the applications that need it.
pub(super) async fn examine(
    fleet: &OneShot,
    is_in_scope: impl Fn(&str) -> bool,
    whole_fleet: bool,
) -> anyhow::Result<Vec<Found>> {
    let config = &fleet.config;
    let config_map = |json: &[u8]| {
        let object: Value = serde_json::from_slice(json).ok()?;
        Some((object["metadata"]["name"].as_str()?.to_owned(), Deserialize::deserialize(&object["data"]).ok()?))
    };
    let maps = list(fleet, "", "ConfigMap", config_map).await.context("cannot list the ConfigMaps")?;
    let maps = ConfigMaps::from_iter(maps);
    let all_secrets = list(fleet, "", "Secret", |json| Secret::from_json(json).ok()).await;
    let all_secrets = all_secrets.context("cannot list the Secrets")?;

    let mut found = settings::examine(&maps);
    let clusters = config.clusters.iter().filter(|cluster| is_in_scope(&cluster.server));
    found.extend(clusters.filter_map(|cluster| secrets::credential_program(cluster)));
    if whole_fleet {
        let unusable = Topic::Unsupported.found("A cluster's Secret is at fault", "Mend it as the message says.");
        found.extend(unusable.about("cluster Secrets").details(config.clusters.problems().to_vec()).if_detailed());
        found.extend(all_secrets.iter().filter_map(secrets::of_repository));
    }
    let workloads = |kind| list(fleet, "apps", kind, |json| serde_json::from_slice::<Value>(json).ok());
    match tokio::try_join!(workloads("Deployment"), workloads("StatefulSet")) {
        Ok((deployments, stateful_sets)) => {
            let workloads = &[deployments, stateful_sets].concat();
            found.extend(Installation { workloads, maps: &maps, secrets: &all_secrets }.examine());
        }
        Err(error) => {
            let advice = "Check again as a user who may list Deployments and StatefulSets in the control namespace.";
            let unread = Topic::CannotTell.found("Argo CD's own workloads cannot be read", advice);
            found.push(unread.about(format!("Namespace {}", config.namespace)).detail(error.to_string()));
        }
    }
    Ok(found)
}

async fn list<T>(fleet: &OneShot, group: &str, kind: &str, read: impl Fn(&[u8]) -> Option<T>) -> Result<Vec<T>, Error> {
    let resource = Resource::new(group, "v1", kind, &format!("{}s", kind.to_lowercase()), true);
    let pages = fleet.control.list(&resource, Some(&fleet.config.namespace), Selector::default());
    pages.map_ok(|page| page.items.iter().filter_map(|json| read(json)).collect::<Vec<_>>()).try_concat().await
}
