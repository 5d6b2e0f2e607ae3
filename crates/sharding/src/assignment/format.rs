//! The stored form of an assignment: JSON that names each shard once, and leaves out where each slot begins.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Assignment;
use crate::identity::ShardId;
use crate::slot::{Handover, HashRange, Slot};

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it has format version {0}, and this release knows version {VERSION}")]
    Version(u32),
    #[error("it is malformed: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the slots of {0:?} leave a gap, overlap, or name an unlisted shard")]
    Slots(String),
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    epoch: u64,
    shards: Vec<ShardId>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    recalled: BTreeSet<ShardId>,
    pools: BTreeMap<String, Vec<Entry>>,
}

/// Shards are indexes into the document's list.
#[derive(Serialize, Deserialize)]
struct Entry {
    depth: u8,
    owner: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    handover: Option<(usize, u64)>,
}

impl Assignment {
    pub fn encode(&self) -> String {
        let shards: Vec<_> = self.awaited().into_keys().collect();
        let index = |shard: &ShardId| shards.partition_point(|other| other < shard);
        let entry = |slot: &Slot| Entry {
            depth: slot.range.depth(),
            owner: slot.owner.as_ref().map(index),
            handover: slot.handover.as_ref().map(|handover| (index(&handover.from), handover.epoch)),
        };
        let pools = self.pools.iter().map(|(pool, slots)| (pool.clone(), slots.iter().map(entry).collect())).collect();
        let document = Document { version: VERSION, epoch: self.epoch, shards, recalled: self.recalled.clone(), pools };
        serde_json::to_string(&document).expect("every key is text")
    }

    pub fn decode(text: &str) -> Result<Self, FormatError> {
        let Versioned { version } = serde_json::from_str(text)?;
        if version != VERSION {
            return Err(FormatError::Version(version));
        }
        let Document { epoch, shards, recalled, pools, .. } = serde_json::from_str(text)?;
        let pools = pools.into_iter().map(|(pool, entries)| match slots(&entries, &shards) {
            Some(slots) => Ok((pool, slots)),
            None => Err(FormatError::Slots(pool)),
        });
        Ok(Self { epoch, pools: pools.collect::<Result<_, _>>()?, recalled })
    }
}

fn slots(entries: &[Entry], shards: &[ShardId]) -> Option<Vec<Slot>> {
    let mut next = Some(0);
    let mut slots = Vec::with_capacity(entries.len());
    for entry in entries {
        let range = HashRange::new(next?, entry.depth)?;
        next = range.last().0.checked_add(1);
        let mut slot = Slot { range, ..Slot::UNPLACED };
        if let Some(owner) = entry.owner {
            slot.owner = Some(shards.get(owner)?.clone());
        }
        if let Some((from, epoch)) = entry.handover {
            slot.handover = Some(Handover { from: shards.get(from)?.clone(), epoch });
        }
        slots.push(slot);
    }
    next.is_none().then_some(slots)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slot::Point;

    fn document(slots: &str) -> String {
        format!(r#"{{"version":1,"epoch":9,"shards":["a","b"],"pools":{{"https://edge":[{slots}]}}}}"#)
    }

    #[test]
    fn version_one_is_read_and_written_unchanged() {
        let text = document(r#"{"depth":1,"owner":1},{"depth":2,"owner":0},{"depth":2,"owner":1,"handover":[0,8]}"#);
        let assignment = Assignment::decode(&text).unwrap();
        let owner = |point| assignment.owner("https://edge", Point(point)).map(ShardId::as_str);
        assert_eq!([0, 0x7fff_ffff, 0x8000_0000, u32::MAX].map(owner), [Some("b"), Some("b"), Some("a"), None]);
        assert_eq!(assignment.encode(), text);
    }

    #[test]
    fn names_keep_their_points() {
        assert_eq!(Point::of("argocd", "guestbook"), Point(1_091_174_397));
    }

    #[test]
    fn damage_is_refused() {
        for slots in [
            "",
            r#"{"depth":1,"owner":0}"#,
            r#"{"depth":0,"owner":0},{"depth":0,"owner":1}"#,
            r#"{"depth":2,"owner":0},{"depth":1,"owner":1},{"depth":2,"owner":0}"#,
            r#"{"depth":33,"owner":0}"#,
            r#"{"depth":0,"owner":2}"#,
            r#"{"depth":0,"owner":0,"handover":[2,1]}"#,
        ] {
            assert!(matches!(Assignment::decode(&document(slots)), Err(FormatError::Slots(_))), "{slots}");
        }
        assert!(matches!(Assignment::decode(r#"{"version":2,"epoch":"x"}"#), Err(FormatError::Version(2))));
        assert!(matches!(Assignment::decode("{"), Err(FormatError::Json(_))));
    }
}
