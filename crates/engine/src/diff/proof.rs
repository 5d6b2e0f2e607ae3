//! Proves, without asking the server, that applying a manifest would change no value.
//!
//! The proof is sound and incomplete: a doubt is not yet a difference.

use serde_json::Value;

use super::Drift;
use super::owners::{Depth, Owners};
use super::quantity;
use crate::json::fields;

pub(super) fn prove(wanted: &Value, live: &Value, owners: &Owners, built_in: bool) -> Result<(), Drift> {
    Prover { built_in }.value(wanted, Some(live), owners, Depth::Root).map_err(|mut drift| {
        drift.field = drift.field.trim_start_matches('.').to_owned();
        drift
    })
}

struct Prover {
    built_in: bool,
}

impl Prover {
    fn value(&self, wanted: &Value, live: Option<&Value>, owners: &Owners, depth: Depth) -> Result<(), Drift> {
        let holds = match (wanted, live) {
            (Value::Object(_), Some(live @ Value::Object(_))) if depth.merges(owners) => {
                return self.fields(wanted, live, owners, depth, false);
            }
            (Value::Array(wanted), Some(Value::Array(live))) if let Some(list) = owners.list() => {
                let relevant = list.relevant(live, wanted);
                for (index, (wanted, item)) in wanted.iter().zip(&relevant).enumerate() {
                    if list.identity(wanted) != list.identity(item.live) {
                        return Err(doubt(owners));
                    }
                    self.value(wanted, Some(item.live), &item.owners, Depth::Deeper)
                        .map_err(|drift| drift.under(&format!("[{index}]")))?;
                }
                relevant.len() == wanted.len()
            }
            (_, Some(live)) => wanted == live,
            // We still own what we applied and the server left out. Had anyone removed it, we would not.
            (_, None) => self.built_in && (*wanted == Value::Array(vec![]) || owners.include_us() && is_zero(wanted)),
        };
        if holds { Ok(()) } else { Err(doubt(owners)) }
    }

    fn fields(&self, wanted: &Value, live: &Value, owners: &Owners, depth: Depth, amounts: bool) -> Result<(), Drift> {
        for (name, value) in fields(wanted) {
            let Some(depth) = depth.enter(name) else { continue };
            let (live, owners) = (live.get(name), owners.field(name));
            let holds_amounts = self.built_in && matches!(name.as_str(), "limits" | "requests" | "hard");
            match live {
                Some(live) if amounts && quantity::same(value, live) => Ok(()),
                Some(live) if holds_amounts && value.is_object() && owners.merge_fields() => {
                    self.fields(value, live, &owners, depth, true)
                }
                _ => self.value(value, live, &owners, depth),
            }
            .map_err(|drift| drift.under(&format!(".{name}")))?;
        }
        match owners.our_fields().find(|name| wanted.get(name).is_none() && live.get(name).is_some()) {
            Some(removed) => Err(Drift::default().under(&format!(".{removed}"))),
            None => Ok(()),
        }
    }
}

fn doubt(owners: &Owners) -> Drift {
    Drift { field: String::new(), manager: owners.rival().map(str::to_owned) }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}
