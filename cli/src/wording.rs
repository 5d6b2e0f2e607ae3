//! Counts and long lists in words.

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` items, and then one that says how many more there are.
pub(crate) fn first_of(most: usize, items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(most).collect();
    shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    shown
}
