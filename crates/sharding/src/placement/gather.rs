//! Merges: a range that has become light goes back to one shard, which saves the others their watches on it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Reason;
use super::board::{Board, Bounds};
use crate::slot::HashRange;

pub(super) fn merge_light_ranges(board: &mut Board) {
    board.sort();
    let mut split_pools = Vec::new();
    let mut start = 0;
    for pieces in board.pieces.chunk_by(|a, b| a.pool == b.pool) {
        if pieces.len() > 1 {
            split_pools.push(start..start + pieces.len());
        }
        start += pieces.len();
    }
    // One merge can make room for another.
    while split_pools.iter().filter(|span| merge_within(board, (*span).clone(), HashRange::WHOLE)).count() > 0 {}
}

/// `span` holds the pieces that cover `range`. Returns whether any of them moved.
fn merge_within(board: &mut Board, span: Range<usize>, range: HashRange) -> bool {
    let mut held = BTreeMap::new();
    for piece in &board.pieces[span.clone()] {
        if let Some(owner) = piece.owner {
            *held.entry(owner).or_default() += piece.weight;
        }
    }
    let Some((lower, upper)) = range.halves().filter(|_| held.len() > 1) else { return false };
    if let Some(to) = gatherer(board, &held, range) {
        span.for_each(|index| board.give(index, to, Some(Reason::Merge)));
        return true;
    }
    let middle = span.start + board.pieces[span.clone()].partition_point(|piece| piece.range.first() < upper.first());
    merge_within(board, span.start..middle, lower) | merge_within(board, middle..span.end, upper)
}

/// The shard that should take all of a range, given how much of it each has.
fn gatherer(board: &Board, held: &BTreeMap<usize, usize>, range: HashRange) -> Option<usize> {
    let Bounds { floor, share, comfortable, cap } = board.bounds;
    let weight: usize = held.values().sum();
    let limit = match range {
        // The lightest shard always has room for this much, so the pool will not be split again at this size.
        HashRange::WHOLE if weight <= share / 4 => cap,
        HashRange::WHOLE if weight <= share / 2 => comfortable,
        _ if weight <= share / 8 => comfortable,
        _ => 0,
    };
    let mut candidates: Vec<_> = held.iter().map(|(shard, part)| (*shard, *part)).collect();
    candidates.sort_by_key(|(_, part)| Reverse(*part));
    if range == HashRange::WHOLE {
        candidates.push((board.lightest(), held.get(&board.lightest()).copied().unwrap_or(0)));
    }
    let starves_nobody = |to| held.iter().all(|(from, part)| *from == to || board.loads[*from] - part >= floor);
    let suits = |&(to, part): &(usize, usize)| {
        part == weight || (board.loads[to] + weight - part <= limit && starves_nobody(to))
    };
    candidates.into_iter().find(suits).map(|(to, _)| to)
}
