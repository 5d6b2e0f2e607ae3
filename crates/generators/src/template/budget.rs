//! What a template may spend.

use super::value::Value;

/// The largest text that a template can make. A larger one would not fit in an Application.
const MAX_TEXT: usize = 1536 << 10;
const MAX_ITEMS: usize = 100_000;
const MAX_DEPTH: usize = 200;
/// For each set of parameters. A unit is about one byte handled.
const WORK: usize = 128 << 20;
const STEP: usize = 128;
const ITEM: usize = 32;

pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn new() -> Self {
        Self(WORK)
    }

    pub(super) fn step(&mut self) -> Result<(), String> {
        self.spend(STEP)
    }

    pub(super) fn spend(&mut self, units: usize) -> Result<(), String> {
        self.0 = self.0.checked_sub(units).ok_or("the template does too much work")?;
        Ok(())
    }

    /// Pays for walking `value`. After that it is known to be finite and shallow.
    pub(super) fn weigh(&mut self, value: &Value) -> Result<(), String> {
        self.weigh_at(value, 0)
    }

    fn weigh_at(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        check_depth(depth)?;
        self.spend(ITEM)?;
        match value {
            Value::Text(text) => self.spend(text.len()),
            Value::List(items) => items.iter().try_for_each(|item| self.weigh_at(item, depth + 1)),
            Value::Map(map) => map.fields.borrow().iter().try_for_each(|(key, item)| {
                self.spend(key.len())?;
                self.weigh_at(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

pub(super) fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err(format!("nested more than {MAX_DEPTH} levels deep")) } else { Ok(()) }
}

/// To be called before a text of `length` bytes is made.
pub(super) fn check_text(length: usize) -> Result<(), String> {
    if length > MAX_TEXT { Err(format!("the text is longer than {} KiB", MAX_TEXT >> 10)) } else { Ok(()) }
}

pub(super) fn check_items(count: usize) -> Result<(), String> {
    if count > MAX_ITEMS { Err(format!("the list has more than {MAX_ITEMS} items")) } else { Ok(()) }
}
