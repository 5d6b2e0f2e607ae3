//! What a sync would make of a live object, for showing. The verdict never rests on it.

use serde_json::Value;

use super::owners::{Depth, Owners, entries};
use super::{Pair, last_applied};
use crate::desired::Manifest;
use crate::fields::items;
use crate::json::{counterpart, fields, remove_all};

/// The live object without what is not compared.
pub(crate) fn compared(manifest: &Manifest, live: &Value) -> Result<Value, String> {
    Ok(Pair::new(manifest, live, live)?.live.into_owned())
}

/// The counterpart of [`compared`] after a sync: from the answer to a dry-run, or else worked out here.
pub(crate) fn predicted(manifest: &Manifest, live: &Value, dry_run: Option<&Value>) -> Result<Value, String> {
    let pair = Pair::new(manifest, live, live)?;
    let mut after = match dry_run {
        Some(result) => Pair::new(manifest, result, live)?.live.into_owned(),
        None => applied(&pair.wanted, &pair.live, &Owners::of(entries(live)), Depth::Root),
    };
    // A dry-run keeps these, since only a real sync takes them over from client-side apply.
    if let Some(last) = last_applied(live, &manifest.key) {
        drop_removed(&mut after, &last, &pair.wanted);
    }
    Ok(after)
}

/// A manifest's `body` without what JSON pointers and jq paths select. Those need no live object.
pub(crate) fn unselected(manifest: &Manifest, mut body: Value) -> Value {
    if let Ok(places) = manifest.ignored.find(&body, &body) {
        remove_all(&mut body, places.wanted);
    }
    body
}

/// Server-side apply with no defaults and no admission.
fn applied(wanted: &Value, live: &Value, owners: &Owners, depth: Depth) -> Value {
    match (wanted, live) {
        (Value::Object(_) | Value::Null, Value::Object(present)) if depth.merges(owners) || owners.is_empty() => {
            let mut result = present.clone();
            for name in owners.our_fields().filter(|name| wanted.get(name).is_none()) {
                result.remove(name);
            }
            for (name, value) in fields(wanted) {
                let depth = depth.enter(name).unwrap_or(Depth::Deeper);
                result.insert(name.clone(), applied(value, &live[name], &owners.field(name), depth));
            }
            result.into()
        }
        (Value::Array(wanted), Value::Array(live)) if let Some(list) = owners.list() => {
            let is = |a: &Value, b: &Value| list.identity(a) == list.identity(b);
            let merged = wanted.iter().map(|item| match live.iter().find(|other| is(item, other)) {
                Some(old) => applied(item, old, &list.owners(old), Depth::Deeper),
                None => item.clone(),
            });
            let is_foreign = |old: &&Value| !list.owners(old).include_us() && !wanted.iter().any(|item| is(item, old));
            merged.chain(live.iter().filter(is_foreign).cloned()).collect()
        }
        _ => wanted.clone(),
    }
}

/// Removes what was `last` applied and is no longer `wanted`.
fn drop_removed(object: &mut Value, last: &Value, wanted: &Value) {
    match (object, last) {
        (Value::Object(present), Value::Object(last)) => present.retain(|name, value| {
            let Some(last) = last.get(name).filter(|last| !last.is_null()) else { return true };
            drop_removed(value, last, &wanted[name]);
            // What others have added to a map stays.
            !wanted[name].is_null() || fields(value).next().is_some()
        }),
        (Value::Array(present), Value::Array(last)) => {
            let (listed, wanted) = (present.clone(), items(wanted));
            let kept = present.drain(..).enumerate().filter_map(|(index, mut item)| {
                if let Some(position) = counterpart(&listed, index, last) {
                    drop_removed(&mut item, &last[position], &wanted[counterpart(last, position, wanted)?]);
                }
                Some(item)
            });
            *present = kept.collect();
        }
        _ => {}
    }
}
