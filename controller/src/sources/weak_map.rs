//! Values that are shared for as long as someone uses them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(super) struct WeakMap<K, V: ?Sized>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V: ?Sized> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: ?Sized> WeakMap<K, V> {
    pub(super) fn get_or_insert(&self, key: K, make: impl FnOnce() -> Arc<V>) -> Arc<V> {
        let mut map = self.0.lock();
        if let Some(value) = map.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        // Sweeping only when the table is full, and then leaving half of it free, keeps the cost of an insert constant.
        if map.len() == map.capacity() {
            map.retain(|_, value| value.strong_count() > 0);
            let alive = map.len();
            map.reserve(alive);
        }
        let value = make();
        map.insert(key, Arc::downgrade(&value));
        value
    }

    pub(super) fn entries(&self) -> Vec<(K, Arc<V>)>
    where
        K: Clone,
    {
        self.0.lock().iter().filter_map(|(key, value)| Some((key.clone(), value.upgrade()?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_what_is_alive_and_forgets_the_rest() {
        let map = WeakMap::default();
        let kept = map.get_or_insert(0, || Arc::new(0));
        for key in 1..10_000 {
            map.get_or_insert(key, || Arc::new(key));
        }
        assert!(Arc::ptr_eq(&kept, &map.get_or_insert(0, || Arc::new(1))));
        assert!(map.0.lock().capacity() < 100);
    }
}
