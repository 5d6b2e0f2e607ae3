//! Remembers what was derived from a git object. Objects never change, so entries never go stale.

use std::collections::HashMap;

use gix::ObjectId;
use parking_lot::Mutex;

use crate::failure::Result;

/// Holds two generations. When the young one is full, whatever was not used during its time is dropped.
pub(crate) struct Memo<V> {
    generation_bytes: usize,
    generations: Mutex<Generations<V>>,
}

struct Generations<V> {
    young: HashMap<ObjectId, (V, usize)>,
    young_bytes: usize,
    old: HashMap<ObjectId, (V, usize)>,
}

impl<V: Clone> Memo<V> {
    pub(crate) fn new(bytes: usize) -> Self {
        let generations = Generations { young: HashMap::new(), young_bytes: 0, old: HashMap::new() };
        Self { generation_bytes: bytes / 2, generations: Mutex::new(generations) }
    }

    /// `derive` returns the value and the bytes that it holds on the heap.
    pub(crate) fn get(&self, id: ObjectId, derive: impl FnOnce() -> Result<(V, usize)>) -> Result<V> {
        let aged = {
            let mut generations = self.generations.lock();
            if let Some((value, _)) = generations.young.get(&id) {
                return Ok(value.clone());
            }
            generations.old.remove(&id)
        };
        let (value, heap) = aged.map_or_else(derive, Ok)?;
        let mut generations = self.generations.lock();
        if generations.young_bytes > self.generation_bytes {
            generations.old = std::mem::take(&mut generations.young);
            generations.young_bytes = 0;
        }
        generations.young_bytes += heap + size_of::<(ObjectId, V, usize)>();
        generations.young.insert(id, (value.clone(), heap));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_in_use_and_forgets_the_rest() {
        let memo = Memo::new(10_000);
        let get = |id: u8, value: u8| memo.get(ObjectId::from([id; 20]), || Ok((value, 1000))).unwrap();
        for id in 1..100 {
            get(id, 1);
            assert_eq!(get(0, id), 1);
        }
        assert_eq!(get(1, 2), 2);
    }
}
