//! The fleet as the API shows it.

use std::collections::BTreeMap;

use argosy_coordination::clock;
use argosy_proto::coordinator::WatchUsage;
use serde::{Deserialize, Serialize};

use crate::coordinator::State;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// The leader's gRPC address.
    pub leader: Option<String>,
    pub epoch: Option<u64>,
    pub shards: Vec<Shard>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    pub id: String,
    /// Whether its Lease is held. A shard that is gone keeps its slots while there is no other to take them.
    pub member: bool,
    pub address: String,
    pub applications: usize,
    pub slots: Vec<Slot>,
    /// None while no leader can be asked.
    pub watches: Option<Vec<Watches>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slot {
    /// Empty for the applications with no valid destination.
    pub cluster: String,
    pub range: String,
    pub applications: usize,
    /// The shard that has yet to let go of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Watches {
    pub cluster: String,
    pub group: String,
    pub wanted: u64,
    pub granted: u64,
    pub polled: u64,
}

impl Overview {
    /// Leaves the watches unknown.
    pub(crate) fn of(State { leader, .. }: &State) -> Self {
        let mut shards = BTreeMap::<_, Shard>::new();
        for (id, lease) in leader.shards().filter(|(_, lease)| lease.holder.is_some()) {
            shards.insert(id, Shard { member: true, address: lease.address.clone(), ..Shard::default() });
        }
        for (pool, slot) in leader.assignment().into_iter().flat_map(|assignment| assignment.slots()) {
            let Some(owner) = &slot.owner else { continue };
            let applications = leader.census().map_or(0, |census| census.weight(pool, slot.range));
            let waiting_for = slot.handover.as_ref().map(|handover| handover.from.to_string());
            let shard = shards.entry(owner).or_default();
            shard.applications += applications;
            shard.slots.push(Slot {
                cluster: pool.to_owned(),
                range: slot.range.to_string(),
                applications,
                waiting_for,
            });
        }
        Self {
            leader: leader.lease().filter(|lease| lease.holder.is_some()).map(|lease| lease.address.clone()),
            epoch: leader.assignment().map(|assignment| assignment.epoch()),
            shards: shards.into_iter().map(|(id, shard)| Shard { id: id.to_string(), ..shard }).collect(),
        }
    }

    pub(crate) fn set_watches(&mut self, usage: Vec<WatchUsage>) {
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for WatchUsage { shard, cluster, group, wanted, granted } in usage {
            let polled = wanted.saturating_sub(granted);
            by_shard.entry(shard).or_default().push(Watches { cluster, group, wanted, granted, polled });
        }
        for shard in &mut self.shards {
            shard.watches = Some(by_shard.remove(&shard.id).unwrap_or_default());
        }
    }
}

/// None unless this coordinator leads.
pub(crate) fn watch_usage(state: &State) -> Option<Vec<WatchUsage>> {
    let rows = state.ledger.usage().into_iter().map(|((shard, cluster, group), usage)| WatchUsage {
        shard: shard.to_string(),
        cluster: cluster.to_owned(),
        group: group.to_owned(),
        wanted: usage.wanted as u64,
        granted: usage.granted as u64,
    });
    state.leader.is_leading(clock::now()).then(|| rows.collect())
}
