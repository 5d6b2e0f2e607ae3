//! The unit of placement: a range of the hashes of the names in one pool.
//!
//! A pool is named by text: a cluster's server, or "" for the applications with no valid destination. Other kinds of
//! work need only a name of their own.

use std::fmt;

use crate::identity::{ShardId, digest};

/// Where a name falls in its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub(crate) u32);

impl Point {
    pub fn of(namespace: &str, name: &str) -> Self {
        Self((digest(&[namespace, name]) >> 32) as u32)
    }

    /// The pool of an ApplicationSet at this point. There are several, since a light pool is never split over shards.
    pub fn set_pool(self) -> &'static str {
        const POOLS: [&str; 8] = ["sets-1", "sets-2", "sets-3", "sets-4", "sets-5", "sets-6", "sets-7", "sets-8"];
        POOLS[self.0 as usize % POOLS.len()]
    }
}

/// The points that begin with the first `depth` bits of `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HashRange {
    first: u32,
    depth: u8,
}

impl HashRange {
    pub const WHOLE: Self = Self { first: 0, depth: 0 };

    pub(crate) fn new(first: u32, depth: u8) -> Option<Self> {
        let range = Self { first, depth };
        (depth <= 32 && first & range.free_bits() == 0).then_some(range)
    }

    pub(crate) fn depth(self) -> u8 {
        self.depth
    }

    pub(crate) fn first(self) -> Point {
        Point(self.first)
    }

    pub(crate) fn last(self) -> Point {
        Point(self.first | self.free_bits())
    }

    pub(crate) fn halves(self) -> Option<(Self, Self)> {
        let depth = self.depth + 1;
        (depth <= 32).then(|| (Self { depth, ..self }, Self { first: self.first | 1 << (32 - depth), depth }))
    }

    /// The range of which `self` is the lower half and `upper` the upper.
    fn joined(self, upper: Self) -> Option<Self> {
        let parent = Self::new(self.first, self.depth.checked_sub(1)?)?;
        (parent.halves() == Some((self, upper))).then_some(parent)
    }

    fn free_bits(self) -> u32 {
        u32::MAX.checked_shr(self.depth.into()).unwrap_or(0)
    }
}

/// `all`, or which of how many equal parts: `3/8`.
impl fmt::Display for HashRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.depth {
            0 => f.write_str("all"),
            depth => write!(f, "{}/{}", u64::from(self.first >> (32 - depth)) + 1, 1_u64 << depth),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub range: HashRange,
    /// Who has the slot, or will once the hand-over ends. None while a pool with nothing left in it is given up.
    pub owner: Option<ShardId>,
    pub handover: Option<Handover>,
}

/// A slot that was revoked and is nobody's until `from` acknowledges `epoch`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handover {
    pub from: ShardId,
    pub epoch: u64,
}

impl Slot {
    pub(crate) const UNPLACED: Self = Self { range: HashRange::WHOLE, owner: None, handover: None };

    /// The shard that may act for the slot now.
    pub(crate) fn granted_to(&self) -> Option<&ShardId> {
        self.owner.as_ref().filter(|_| self.handover.is_none())
    }

    /// The shards that have, had or will have the slot.
    pub(crate) fn shards(&self) -> impl Iterator<Item = &ShardId> {
        self.owner.iter().chain(self.handover.iter().map(|handover| &handover.from))
    }

    /// Names a new owner in the assignment of `epoch`. Whoever may still be acting has to let go first.
    pub(crate) fn reassign(&mut self, owner: Option<ShardId>, epoch: u64) {
        let acting = self.handover.take().or_else(|| self.owner.take().map(|from| Handover { from, epoch }));
        self.handover = acting.filter(|handover| owner.as_ref() != Some(&handover.from));
        self.owner = owner;
    }
}

/// Adds the next slot of a pool, joining halves that are in the same state.
pub(crate) fn push_joined(slots: &mut Vec<Slot>, mut slot: Slot) {
    while let Some(lower) = slots.last()
        && (&lower.owner, &lower.handover) == (&slot.owner, &slot.handover)
        && let Some(range) = lower.range.joined(slot.range)
    {
        slots.pop();
        slot.range = range;
    }
    slots.push(slot);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_cover_their_range_down_to_single_points() {
        let mut range = HashRange::WHOLE;
        while let Some((lower, upper)) = range.halves() {
            assert_eq!((lower.first(), lower.last().0 + 1, upper.last()), (range.first(), upper.first, range.last()));
            assert_eq!((lower.joined(upper), upper.joined(lower)), (Some(range), None));
            range = upper;
        }
        assert_eq!((range.first(), range.to_string().as_str()), (range.last(), "4294967296/4294967296"));
    }

    #[test]
    fn a_slot_is_revoked_from_whoever_last_acted_for_it() {
        let [a, b, c] = ["a", "b", "c"].map(ShardId::new);
        let mut slot = Slot::UNPLACED;
        slot.reassign(Some(a.clone()), 1);
        assert_eq!(slot.granted_to(), Some(&a));
        slot.reassign(Some(b), 2);
        slot.reassign(Some(c), 3);
        assert_eq!((slot.granted_to(), &slot.handover), (None, &Some(Handover { from: a.clone(), epoch: 2 })));
        slot.reassign(Some(a.clone()), 4);
        assert_eq!(slot.granted_to(), Some(&a));
    }
}
