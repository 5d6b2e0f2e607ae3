//! A hash of the parts of a live object that the manifest has or that we own.
//!
//! It covers values only, so it is the same after a foreign edit and its revert.

use std::collections::BTreeSet;

use blake3::Hasher;
use serde_json::Value;

use super::owners::{Depth, Owners};
use crate::digest::Digest;
use crate::fields::items;
use crate::json::fields;

pub(super) fn project(live: &Value, wanted: &Value, owners: &Owners) -> Digest {
    let mut hasher = Hasher::new();
    feed(&mut hasher, live, wanted, owners, Depth::Root);
    Digest::finish(&hasher)
}

fn feed(hasher: &mut Hasher, live: &Value, wanted: &Value, owners: &Owners, depth: Depth) {
    match live {
        Value::Object(present) if depth.merges(owners) => {
            let names: BTreeSet<_> = fields(wanted).map(|(name, _)| name.as_str()).chain(owners.our_fields()).collect();
            hasher.update(b"{");
            for name in names {
                if let (Some(value), Some(depth)) = (present.get(name), depth.enter(name)) {
                    hasher.update(&name.len().to_le_bytes()).update(name.as_bytes());
                    feed(hasher, value, &wanted[name], &owners.field(name), depth);
                }
            }
            hasher.update(b"}");
        }
        Value::Array(present) if let Some(list) = owners.list() => {
            hasher.update(b"[");
            for item in list.relevant(present, items(wanted)) {
                feed(hasher, item.live, item.wanted.unwrap_or(&Value::Null), &item.owners, Depth::Deeper);
            }
            hasher.update(b"]");
        }
        whole => {
            serde_json::to_writer(&mut *hasher, whole).expect("a hasher takes any bytes");
            hasher.update(b";");
        }
    }
}
