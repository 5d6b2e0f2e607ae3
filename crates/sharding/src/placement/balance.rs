//! Moves that bring every shard between the floor and the cap.

use super::Reason;
use super::board::{Board, Bounds};
use crate::slot::HashRange;

pub(super) fn enforce_bounds(board: &mut Board) {
    let Bounds { floor, share, comfortable, cap } = board.bounds;
    let starved: Vec<_> = (0..board.loads.len()).filter(|shard| board.loads[*shard] < floor).collect();
    for from in 0..board.loads.len() {
        if board.loads[from] > cap {
            while board.loads[from] > comfortable
                && even_out(board, from, board.lightest(), board.loads[from] > cap, Reason::OverCap)
            {}
        }
    }
    for to in starved {
        while board.loads[to] < share
            && even_out(board, board.heaviest(), to, board.loads[to] < floor, Reason::UnderFloor)
        {}
    }
}

/// Takes one step towards narrowing the gap between two shards: a move, or a split that prepares one. Unless the step
/// is `needed` to meet a bound, no whole pool is split for it.
fn even_out(board: &mut Board, from: usize, to: usize, needed: bool, reason: Reason) -> bool {
    let Bounds { floor, share, comfortable, cap } = board.bounds;
    let (giver, taker) = (board.loads[from], board.loads[to]);
    let ideal = giver.saturating_sub(share).min(share.saturating_sub(taker)).max(1);
    let room = if needed { cap } else { comfortable }.saturating_sub(taker);
    let most = room.min(giver.saturating_sub(floor)).min(giver.saturating_sub(taker + 1));
    let held = || board.pieces.iter().enumerate().filter(|(_, piece)| piece.owner == Some(from) && piece.weight > 0);

    let fitting = held().filter(|(_, piece)| piece.weight <= most);
    if let Some((index, _)) = fitting.min_by_key(|(_, piece)| piece.weight.abs_diff(ideal)) {
        board.give(index, to, Some(reason));
        return true;
    }
    let divisible = held().filter(|(_, piece)| piece.weight > 1 && piece.range.halves().is_some());
    let divisible = divisible.map(|(index, piece)| (piece.range != HashRange::WHOLE, piece.weight, index));
    let chosen = divisible.filter(|&(is_part, weight, _)| needed || (is_part && weight > share / 4)).max();
    most > 0 && chosen.and_then(|(_, _, index)| board.split(index)).is_some()
}
