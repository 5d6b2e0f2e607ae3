//! A parsed copy of a collection, kept from its mirror's events.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::MirrorEvent;

pub(super) struct Collection<T> {
    /// `None` until the first list is complete.
    current: Option<BTreeMap<String, T>>,
    listing: BTreeMap<String, T>,
}

impl<T> Default for Collection<T> {
    fn default() -> Self {
        Self { current: None, listing: BTreeMap::new() }
    }
}

impl<T: PartialEq> Collection<T> {
    pub(super) fn by_name(&self) -> Option<&BTreeMap<String, T>> {
        self.current.as_ref()
    }

    /// `parse` gives an object's name and what matters of it. Returns whether that changed.
    pub(super) fn apply<E: Display>(
        &mut self,
        event: MirrorEvent,
        parse: impl Fn(&[u8]) -> Result<(String, T), E>,
    ) -> bool {
        let parse =
            |json: &[u8]| parse(json).inspect_err(|error| tracing::warn!(%error, "passing over an object")).ok();
        match event {
            MirrorEvent::Listing | MirrorEvent::Failed(_) => self.listing.clear(),
            MirrorEvent::Listed(json) => self.listing.extend(parse(&json)),
            MirrorEvent::ListDone => {
                let listed = Some(std::mem::take(&mut self.listing));
                return std::mem::replace(&mut self.current, listed) != self.current;
            }
            MirrorEvent::Applied(json) => {
                if let (Some(current), Some((name, object))) = (&mut self.current, parse(&json)) {
                    let changed = current.get(&name) != Some(&object);
                    current.insert(name, object);
                    return changed;
                }
            }
            MirrorEvent::Deleted(json) => {
                if let (Some(current), Some((name, _))) = (&mut self.current, parse(&json)) {
                    return current.remove(&name).is_some();
                }
            }
        }
        false
    }
}
