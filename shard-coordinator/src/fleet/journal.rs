//! A collection that can tell what has changed in it since an earlier version.

use std::collections::{HashMap, VecDeque};

use argosy_model::application::AppKey;

/// A reader that has missed more removals than this starts over.
const REMEMBERED_REMOVALS: usize = 1000;

pub(super) struct Journal<T> {
    entries: HashMap<AppKey, Entry<T>>,
    version: u64,
    removals: VecDeque<(u64, AppKey)>,
    /// The version of the latest removal that is no longer remembered.
    forgotten: u64,
}

struct Entry<T> {
    value: T,
    changed: u64,
    /// Stands for the object's `resourceVersion`, which also moves when `value` stays.
    stamp: u32,
    listed: bool,
}

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), version: 0, removals: VecDeque::new(), forgotten: 0 }
    }
}

impl<T: PartialEq> Journal<T> {
    pub(super) fn version(&self) -> u64 {
        self.version
    }

    pub(super) fn stamp(&self, key: &AppKey) -> Option<u32> {
        self.entries.get(key).map(|entry| entry.stamp)
    }

    pub(super) fn put(&mut self, key: &AppKey, stamp: u32, value: T) {
        match self.entries.get_mut(key).filter(|entry| entry.value == value) {
            Some(entry) => (entry.stamp, entry.listed) = (stamp, true),
            None => {
                self.version += 1;
                self.entries.insert(key.clone(), Entry { value, changed: self.version, stamp, listed: true });
            }
        }
    }

    pub(super) fn remove(&mut self, key: &AppKey) {
        let Some((key, _)) = self.entries.remove_entry(key) else { return };
        self.version += 1;
        self.removals.push_back((self.version, key));
        if self.removals.len() > REMEMBERED_REMOVALS {
            self.forgotten = self.removals.pop_front().map_or(0, |(version, _)| version);
        }
    }

    /// A list updates the entries in place, so that it takes no second copy and readers get only its news.
    pub(super) fn begin_list(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.listed = false);
    }

    pub(super) fn end_list(&mut self) {
        let gone: Vec<_> = self.entries.iter().filter(|(_, entry)| !entry.listed).map(|(key, _)| key.clone()).collect();
        gone.iter().for_each(|key| self.remove(key));
    }

    /// What was put after a version. After 0, that is everything.
    pub(super) fn changed_since(&self, version: u64) -> impl Iterator<Item = (&AppKey, &T)> {
        self.entries.iter().filter(move |(_, entry)| entry.changed > version).map(|(key, entry)| (key, &entry.value))
    }

    /// What is gone since a version, or `None` if that cannot be told.
    pub(super) fn removed_since(&self, version: u64) -> Option<impl Iterator<Item = &AppKey>> {
        let later = self.removals.iter().filter(move |(removed, _)| *removed > version).map(|(_, key)| key);
        (self.forgotten..=self.version).contains(&version).then(|| later.filter(|key| !self.entries.contains_key(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> AppKey {
        AppKey { namespace: "argocd".to_owned(), name: number.to_string() }
    }

    #[test]
    fn a_reader_of_changes_ends_up_with_the_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut journal, mut truth) = (Journal::default(), HashMap::new());
        let (mut copy, mut read) = (HashMap::new(), 0);
        for _ in 0..5000 {
            let key = key(random.usize(..20));
            match random.u8(..10) {
                0 => {
                    journal.begin_list();
                    truth.retain(|other, _| *other < key);
                    truth.iter().for_each(|(key, value)| journal.put(key, 0, *value));
                    journal.end_list();
                }
                1 => {
                    journal.removed_since(read).unwrap().for_each(|key| _ = copy.remove(key));
                    copy.extend(journal.changed_since(read).map(|(key, value)| (key.clone(), *value)));
                    read = journal.version();
                    assert_eq!(copy, truth);
                }
                2..5 => {
                    journal.remove(&key);
                    truth.remove(&key);
                }
                _ => {
                    let value = random.u8(..3);
                    journal.put(&key, 0, value);
                    truth.insert(key, value);
                }
            }
        }
    }

    #[test]
    fn the_same_value_is_no_news_but_moves_the_stamp() {
        let mut journal = Journal::default();
        journal.put(&key(0), 1, "a");
        journal.put(&key(0), 2, "a");
        assert_eq!((journal.version(), journal.stamp(&key(0))), (1, Some(2)));
    }

    #[test]
    fn a_reader_that_is_too_far_behind_or_ahead_is_told() {
        let mut journal = Journal::default();
        (0..=REMEMBERED_REMOVALS).for_each(|number| journal.put(&key(number), 0, ()));
        let before = journal.version();
        (0..=REMEMBERED_REMOVALS).for_each(|number| journal.remove(&key(number)));
        assert!(journal.removed_since(before).is_none());
        assert_eq!(journal.removed_since(before + 1).unwrap().count(), REMEMBERED_REMOVALS);
        assert!(journal.removed_since(journal.version() + 1).is_none());
    }
}
