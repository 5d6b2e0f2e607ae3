//! One copy of each text that many applications have in common.

use std::collections::HashSet;
use std::sync::Arc;

/// Half the size of an `Arc<str>`, which counts when it is held several times for each application.
pub(super) type Word = Arc<String>;

#[derive(Default)]
pub(super) struct Words {
    known: HashSet<Word>,
    sweep_at: usize,
}

impl Words {
    pub(super) fn share(&mut self, text: String) -> Word {
        if let Some(word) = self.known.get(&text) {
            return word.clone();
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|word| Arc::strong_count(word) > 1);
            self.sweep_at = 2 * self.known.len() + 64;
        }
        let word = Arc::new(text);
        self.known.insert(word.clone());
        word
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_in_use_are_shared_and_others_are_dropped() {
        let mut words = Words::default();
        let kept = words.share("kept".to_owned());
        (0..10_000).for_each(|revision| drop(words.share(revision.to_string())));
        assert!(Arc::ptr_eq(&kept, &words.share("kept".to_owned())));
        assert!(words.known.len() < 100);
    }
}
