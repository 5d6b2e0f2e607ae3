//! The working state of one placement: slots with their weights, and each shard's load.

use std::collections::{BTreeMap, BTreeSet};

use super::{Move, Plan, Reason};
use crate::assignment::Assignment;
use crate::census::{Census, weigh};
use crate::identity::ShardId;
use crate::slot::{HashRange, Point, Slot, push_joined};

/// Loads, in rising order. Only leaving `floor..=cap` starts moves; they then go on towards the share, so that the
/// next small change starts none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub floor: usize,
    pub share: usize,
    /// The most that a move which is not needed may bring a shard to.
    pub comfortable: usize,
    pub cap: usize,
}

impl Bounds {
    pub(super) fn new(total: usize, shards: usize) -> Self {
        let share = total / shards;
        Self {
            floor: (share / 2).max(share.min(1)),
            share,
            comfortable: (total * 9 / (shards * 8)).max(total.div_ceil(shards)),
            cap: (total * 5 / (shards * 4)).max(share + 1),
        }
    }
}

/// A slot, or a part of one. Shards are indexes into the board's members.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub pool: &'a str,
    pub range: HashRange,
    pub weight: usize,
    pub owner: Option<usize>,
    reason: Reason,
    points: &'a [Point],
    origin: &'a Slot,
}

impl Piece<'_> {
    pub(super) fn is_retired(&self) -> bool {
        self.points.is_empty()
    }
}

pub(super) struct Board<'a> {
    pub members: Vec<&'a ShardId>,
    pub bounds: Bounds,
    pub loads: Vec<usize>,
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> Board<'a> {
    pub(super) fn new(current: &'a Assignment, members: &'a BTreeSet<ShardId>, census: &'a Census) -> Self {
        static UNPLACED: Slot = Slot::UNPLACED;
        let members: Vec<_> = members.iter().collect();
        let new = census.pools().filter(|pool| !current.pools.contains_key(*pool)).map(|pool| (pool, &UNPLACED));
        let mut loads = vec![0; members.len()];
        let mut pieces = Vec::new();
        for (pool, origin) in current.slots().chain(new) {
            let points = census.points(pool);
            let (owner, reason) = match &origin.owner {
                _ if points.is_empty() => (None, Reason::Empty),
                Some(owner) => (members.binary_search(&owner).ok(), Reason::OwnerLeft),
                None => (None, Reason::New),
            };
            let weight = weigh(points, origin.range);
            if let Some(owner) = owner {
                loads[owner] += weight;
            }
            pieces.push(Piece { pool, range: origin.range, weight, owner, reason, points, origin });
        }
        let bounds = Bounds::new(pieces.iter().map(|piece| piece.weight).sum(), members.len());
        Self { members, bounds, loads, pieces }
    }

    pub(super) fn lightest(&self) -> usize {
        (0..self.loads.len()).min_by_key(|shard| self.loads[*shard]).unwrap_or_default()
    }

    pub(super) fn heaviest(&self) -> usize {
        (0..self.loads.len()).max_by_key(|shard| self.loads[*shard]).unwrap_or_default()
    }

    /// A piece that had to move anyway keeps its first reason.
    pub(super) fn give(&mut self, index: usize, to: usize, reason: Option<Reason>) {
        let piece = &mut self.pieces[index];
        if let Some(from) = piece.owner.replace(to) {
            self.loads[from] -= piece.weight;
            if piece.origin.owner.as_ref() == Some(self.members[from]) {
                piece.reason = reason.unwrap_or(piece.reason);
            }
        }
        self.loads[to] += piece.weight;
    }

    /// Leaves the lower half at `index` and returns where the upper is, if halving can make the piece lighter.
    pub(super) fn split(&mut self, index: usize) -> Option<usize> {
        let piece = self.pieces[index];
        let (lower, upper) = piece.range.halves().filter(|_| piece.weight > 1)?;
        let half = |range| Piece { range, weight: weigh(piece.points, range), ..piece };
        self.pieces[index] = half(lower);
        self.pieces.push(half(upper));
        Some(self.pieces.len() - 1)
    }

    pub(super) fn sort(&mut self) {
        self.pieces.sort_by_key(|piece| (piece.pool, piece.range.first()));
    }

    pub(super) fn into_plan(mut self, epoch: u64) -> Plan {
        self.sort();
        let mut pools = BTreeMap::new();
        let mut moves = Vec::new();
        for pieces in self.pieces.chunk_by(|a, b| a.pool == b.pool) {
            let pool = pieces[0].pool;
            let mut slots = Vec::new();
            for &Piece { range, weight, owner, reason, origin, .. } in pieces {
                let to = owner.map(|owner| self.members[owner].clone());
                let mut slot = Slot { range, ..origin.clone() };
                if to != origin.owner {
                    slot.reassign(to.clone(), epoch);
                    moves.push(Move { pool: pool.to_owned(), range, weight, from: origin.owner.clone(), to, reason });
                }
                push_joined(&mut slots, slot);
            }
            if slots != [Slot::UNPLACED] {
                pools.insert(pool.to_owned(), slots);
            }
        }
        Plan { assignment: Assignment { epoch, pools, recalled: BTreeSet::new() }, moves }
    }
}
