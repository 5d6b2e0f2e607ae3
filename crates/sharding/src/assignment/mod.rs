//! Which shard has which slot: the one record that the leader stores and every shard follows.

mod format;

use std::collections::{BTreeMap, BTreeSet};

pub use format::FormatError;

use crate::identity::ShardId;
use crate::slot::{Point, Slot};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    /// Rises with each change.
    pub(crate) epoch: u64,
    /// Each pool's slots are in order and cover it.
    pub(crate) pools: BTreeMap<String, Vec<Slot>>,
    /// When the previous assignment is unknown, so is who acts for what. Nothing is placed until these shards have
    /// acknowledged this epoch.
    pub(crate) recalled: BTreeSet<ShardId>,
}

impl Assignment {
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Every slot, with its pool.
    pub fn slots(&self) -> impl Iterator<Item = (&str, &Slot)> {
        self.pools.iter().flat_map(|(pool, slots)| slots.iter().map(move |slot| (pool.as_str(), slot)))
    }

    /// The shard that may act for a point now.
    pub fn owner(&self, pool: &str, point: Point) -> Option<&ShardId> {
        let slots = self.pools.get(pool)?;
        slots.get(slots.partition_point(|slot| slot.range.last() < point))?.granted_to()
    }

    /// The shards that have, are giving up or are about to get a part of a pool.
    pub(crate) fn shards_in(&self, pool: &str) -> impl Iterator<Item = &ShardId> {
        self.pools.get(pool).into_iter().flatten().flat_map(Slot::shards)
    }

    /// Every shard that is named, with the epoch that it has to acknowledge: 0 if nothing waits for it.
    pub(crate) fn awaited(&self) -> BTreeMap<ShardId, u64> {
        let owners = self.slots().filter_map(|(_, slot)| Some((slot.owner.as_ref()?, 0)));
        let givers = self.slots().filter_map(|(_, slot)| slot.handover.as_ref()).map(|it| (&it.from, it.epoch));
        let mut awaited = BTreeMap::new();
        for (shard, epoch) in owners.chain(givers).chain(self.recalled.iter().map(|shard| (shard, self.epoch))) {
            let latest = awaited.entry(shard.clone()).or_default();
            *latest = epoch.max(*latest);
        }
        awaited
    }

    /// Ends the hand-overs that have been acknowledged.
    pub(crate) fn settled(&self, acknowledged: impl Fn(&ShardId) -> u64) -> Self {
        let mut settled = self.clone();
        settled.recalled.retain(|shard| acknowledged(shard) < self.epoch);
        for slot in settled.pools.values_mut().flatten() {
            slot.handover.take_if(|handover| acknowledged(&handover.from) >= handover.epoch);
        }
        settled
    }
}
