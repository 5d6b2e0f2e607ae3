//! First placement: a slot takes the first shard on the ring that has room, and is halved when none has.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

use consistent_hash::{Node, RingHash, StaticHashRing};

use super::board::{Board, Bounds};
use crate::identity::digest;
use crate::slot::HashRange;

const VIRTUAL_NODES: usize = 256;

pub(super) fn place_unowned(board: &mut Board) {
    let unowned = board.pieces.iter().enumerate().filter(|(_, piece)| piece.owner.is_none() && !piece.is_retired());
    let mut heaviest_first: BinaryHeap<_> = unowned.map(|(index, piece)| (piece.weight, Reverse(index))).collect();
    if heaviest_first.is_empty() {
        return;
    }
    let nodes = board.members.iter().enumerate();
    let nodes = nodes.map(|(index, id)| Node::new(digest(&[id.as_str()])).value(index).quantity(VIRTUAL_NODES));
    let ring = StaticHashRing::new(Mixer::default(), nodes);

    while let Some((weight, Reverse(index))) = heaviest_first.pop() {
        let lightest = board.lightest();
        // Filling a shard to its cap invites the next move, so a large part of a pool is halved again instead.
        let Bounds { share, comfortable, cap, .. } = board.bounds;
        let is_large_part = board.pieces[index].range != HashRange::WHOLE && weight > (share / 4).max(1);
        let limits = [comfortable, if is_large_part { comfortable } else { cap }];
        let limit = limits.into_iter().find(|limit| board.loads[lightest] + weight <= *limit);
        if limit.is_none()
            && let Some(upper) = board.split(index)
        {
            heaviest_first.extend([index, upper].map(|half| (board.pieces[half].weight, Reverse(half))));
            continue;
        }
        let piece = &board.pieces[index];
        let key = (digest(&[piece.pool]), u64::from(piece.range.first().0));
        let with_room = limit.and_then(|limit| {
            ring.calc_candidates(&key).map(|node| node.value).find(|shard| board.loads[*shard] + weight <= limit)
        });
        board.give(index, with_room.unwrap_or(lightest), None);
    }
}

/// Hashes 64-bit words in the same way on every platform and with every compiler.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write_u64(&mut self, word: u64) {
        // SplitMix64's step.
        let mut mixed = (self.0 ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        self.0 = mixed ^ (mixed >> 31);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl RingHash for Mixer {
    fn hash_item<T: Hash>(&self, item: &T) -> u64 {
        let mut mixer = Self::default();
        item.hash(&mut mixer);
        mixer.finish()
    }

    fn hash_vnode<K: Hash>(&self, node: &K, sequence: usize) -> u64 {
        self.hash_item(&(node, sequence as u64))
    }
}
