//! One copy of equal values, for as long as somebody holds it.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

pub(super) struct Interner<T>(Mutex<Table<T>>);

struct Table<T> {
    by_hash: BTreeMap<u64, Weak<T>>,
    /// The size at which dead entries are next removed.
    sweep_at: usize,
}

impl<T: Hash + Eq> Interner<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(Table { by_hash: BTreeMap::new(), sweep_at: 0 }))
    }

    pub(super) fn intern(&self, value: T) -> Arc<T> {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let hash = hasher.finish();

        let mut table = self.0.lock();
        if let Some(shared) = table.by_hash.get(&hash).and_then(Weak::upgrade).filter(|shared| **shared == value) {
            return shared;
        }
        if table.by_hash.len() >= table.sweep_at {
            table.by_hash.retain(|_, entry| entry.strong_count() > 0);
            table.sweep_at = 2 * table.by_hash.len();
        }
        let shared = Arc::new(value);
        table.by_hash.insert(hash, Arc::downgrade(&shared));
        shared
    }
}
