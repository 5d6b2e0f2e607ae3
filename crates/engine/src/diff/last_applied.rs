//! Objects last written by client-side apply. Only their annotation shows that git once had a field.

use argosy_model::resource::ResourceKey;
use serde_json::Value;

use super::Drift;
use super::owners::{Owners, UNRECORDED, entries, is_our_apply};
use crate::desired::{LAST_APPLIED, normalize};
use crate::fields::text;
use crate::json::{counterpart, fields};

/// The manifest of the last client-side apply, unless we have applied since.
pub(crate) fn last_applied(live: &Value, key: &ResourceKey) -> Option<Value> {
    let annotation = live["metadata"]["annotations"][LAST_APPLIED].as_str()?;
    if let Some(ours) = entries(live).iter().find(|entry| is_our_apply(entry)) {
        // An object that had no `managedFields` can only be migrated after our first apply.
        let counts = |entry: &&Value| text(&entry["time"]) > text(&ours["time"]) || entry["manager"] == UNRECORDED;
        if Owners::of(entries(live).iter().filter(counts))
            .field("metadata")
            .field("annotations")
            .field(LAST_APPLIED)
            .is_empty()
        {
            return None;
        }
    }
    let mut manifest = serde_json::from_str(annotation).ok()?;
    normalize(&mut manifest, key);
    Some(manifest)
}

/// A field that was applied, is still live, and is no longer wanted.
pub(super) fn removed(last: &Value, wanted: &Value, live: &Value) -> Option<Drift> {
    match (last, wanted, live) {
        (Value::Array(last), Value::Array(wanted), Value::Array(live)) => (0..last.len()).find_map(|index| {
            let live = &live[counterpart(last, index, live)?];
            let drift = match counterpart(last, index, wanted) {
                Some(position) => removed(&last[index], &wanted[position], live)?,
                None => Drift::default(),
            };
            Some(drift.under(&format!("[{index}]")))
        }),
        (Value::Object(_), Value::Object(_) | Value::Null, _) => fields(last)
            .find_map(|(name, last)| Some(removed(last, &wanted[name], live.get(name)?)?.under(&format!(".{name}")))),
        (Value::Null, _, _) => None,
        (Value::Array(last), _, _) if last.is_empty() => None,
        _ => wanted.is_null().then(Drift::default),
    }
}
