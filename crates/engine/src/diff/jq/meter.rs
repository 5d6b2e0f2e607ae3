//! The allowance of work for one object. It counts steps and not time, so the same input always gives the same result.

use std::collections::HashSet;

use serde_json::Value;

use super::item::{Flow, Stop};

const BASE_STEPS: usize = 20_000;
/// So that a large object can be searched, while a runaway on a small one ends early.
const STEPS_PER_WEIGHT: usize = 32;
/// A step allocates some tens of bytes at most, so this also bounds memory.
const MAX_STEPS: usize = 2_000_000;
/// Above what the JSON parser accepts.
const MAX_VALUE_DEPTH: usize = 160;

pub(super) struct Meter<'a> {
    spent: usize,
    allowed: usize,
    /// It is weighed only once the base allowance is used up, which is rare.
    unweighed: Option<&'a Value>,
    /// The regular expressions whose compilation has been paid for.
    pub(super) patterns: HashSet<String>,
}

impl<'a> Meter<'a> {
    pub(super) fn new(object: &'a Value) -> Self {
        Self { spent: 0, allowed: BASE_STEPS, unweighed: Some(object), patterns: HashSet::new() }
    }

    pub(super) fn spend(&mut self, steps: usize) -> Flow {
        self.spent = self.spent.saturating_add(steps);
        if self.spent > self.allowed
            && let Some(object) = self.unweighed.take()
        {
            self.allowed = MAX_STEPS.min(weight(object).saturating_mul(STEPS_PER_WEIGHT).saturating_add(BASE_STEPS));
        }
        if self.spent > self.allowed {
            return Err(Stop::Refused(format!("takes more than the {} steps allowed for this object", self.allowed)));
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, value: &Value) -> Flow<Value> {
        self.spend(weight(value))?;
        Ok(value.clone())
    }
}

/// The steps that it takes to read or copy a value: one for about 32 bytes of memory.
pub(super) fn weight(value: &Value) -> usize {
    fn at(depth: usize, value: &Value) -> usize {
        match value {
            _ if depth > MAX_VALUE_DEPTH => MAX_STEPS,
            Value::String(text) => text_weight(text),
            Value::Array(items) => 1 + items.iter().map(|item| at(depth + 1, item)).sum::<usize>(),
            Value::Object(fields) => {
                16 + fields.iter().map(|(name, value)| text_weight(name) + at(depth + 1, value)).sum::<usize>()
            }
            _ => 1,
        }
    }
    at(0, value)
}

pub(super) fn text_weight(text: &str) -> usize {
    1 + text.len() / 32
}
