//! The machines that an application's Pods run on, by which the web UI groups them: Argo CD's `HostInfo`.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::node::{Node, strings};
use super::pod::{RESOURCES, Tenant};
use crate::diff::thousandths;
use crate::fields::text;

/// A machine and all of its Pods. The default is one that may not be read.
#[derive(Debug, Default)]
pub struct Host {
    system_info: Value,
    capacity: [i64; 2],
    labels: BTreeMap<String, String>,
    /// By UID.
    requests: HashMap<String, [i64; 2]>,
}

impl Host {
    pub fn of(node: &Value) -> Self {
        Self {
            system_info: node["status"]["nodeInfo"].clone(),
            capacity: RESOURCES.map(|resource| thousandths(&node["status"]["capacity"][resource]).unwrap_or(0)),
            labels: strings(&node["metadata"]["labels"]),
            requests: HashMap::new(),
        }
    }

    pub fn add(&mut self, pod: &Value) {
        self.requests.insert(text(&pod["metadata"]["uid"]).to_owned(), Tenant::of(pod).requests);
    }
}

/// One entry for each of the `known` hosts that runs some of `nodes`.
pub fn hosts(nodes: &[Node], known: &BTreeMap<String, Host>, shown_labels: &[String]) -> Vec<Value> {
    let mut pods = BTreeMap::<&str, Vec<&Node>>::new();
    for (host, pod) in nodes.iter().filter_map(|node| Some((node.host()?, node))) {
        pods.entry(host).or_default().push(pod);
    }
    let describe = |(name, pods): (&str, Vec<&Node>)| {
        let host = known.get(name)?;
        let ours: HashSet<_> = pods.iter().map(|pod| pod.uid()).collect();
        let resources = (0..RESOURCES.len()).filter(|index| host.capacity[*index] > 0).map(|index| {
            let own = pods.iter().flat_map(|pod| &pod.tenant).map(|tenant| tenant.requests[index]);
            let others = host.requests.iter().filter(|(uid, _)| !ours.contains(uid.as_str()));
            json!({
                "resourceName": RESOURCES[index],
                "capacity": host.capacity[index],
                "requestedByApp": own.fold(0, i64::saturating_add),
                "requestedByNeighbors": others.map(|(_, requests)| requests[index]).fold(0, i64::saturating_add),
            })
        });
        let labels: BTreeMap<_, _> = host.labels.iter().filter(|(name, _)| shown_labels.contains(name)).collect();
        let resources: Vec<_> = resources.collect();
        Some(json!({"name": name, "systemInfo": host.system_info, "resourcesInfo": resources, "labels": labels}))
    };
    pods.into_iter().filter_map(describe).collect()
}
