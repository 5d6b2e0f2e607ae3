//! Consistent hashing with bounded loads, which leaves slots where they are for as long as it can.

mod balance;
mod board;
mod gather;
mod ring;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use board::Board;

use crate::assignment::Assignment;
use crate::census::Census;
use crate::identity::ShardId;
use crate::slot::HashRange;

#[derive(Clone, Debug)]
pub struct Plan {
    /// Has the next epoch, unless nothing changed.
    pub assignment: Assignment,
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub pool: String,
    pub range: HashRange,
    pub weight: usize,
    pub from: Option<ShardId>,
    pub to: Option<ShardId>,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The slot had no owner.
    New,
    /// Its owner is no longer a member.
    OwnerLeft,
    /// Its owner was over the cap.
    OverCap,
    /// Its new owner was under the floor.
    UnderFloor,
    /// It joins other parts of its pool.
    Merge,
    /// Nothing is left in its pool.
    Empty,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::OwnerLeft => "owner_left",
            Self::OverCap => "over_cap",
            Self::UnderFloor => "under_floor",
            Self::Merge => "merge",
            Self::Empty => "empty",
        }
    }
}

/// Gives every pool of the census owners among `members`. With no members, all stays as it is, for them to inherit.
pub fn place(current: &Assignment, members: &BTreeSet<ShardId>, census: &Census) -> Plan {
    if members.is_empty() {
        return Plan { assignment: current.clone(), moves: Vec::new() };
    }
    let mut board = Board::new(current, members, census);
    ring::place_unowned(&mut board);
    balance::enforce_bounds(&mut board);
    gather::merge_light_ranges(&mut board);
    let mut plan = board.into_plan(current.epoch + 1);
    if plan.assignment.pools == current.pools {
        plan.assignment.epoch = current.epoch;
    }
    plan
}
