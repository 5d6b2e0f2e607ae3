//! Takes secrets out of a tool's message. Helm and Kustomize quote values, patches and whole objects.

mod secrets;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

pub(crate) use self::secrets::Secrets;

const MASK: &str = "***";
/// Any piece of a secret that is this long is masked, so it is found though a tool escapes, wraps or cuts it.
const PIECE: usize = 12;
/// A shorter text would be found in words that have nothing to do with it.
const SHORTEST: usize = 4;

/// What is masked whatever it is: the login of a URL, and what Go's parsers quote from a file that they cannot read,
/// in which no secret could be found either.
static QUOTES: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(invalid map key: |unsupported map key of type: |unknown anchor )(?:'[^']*'|.*)",
        r"(!!\w+ )`[^`]*`",
        r"(line )\[[\d ]+\]?",
        r"(://)[^/@\s]+(@)",
    ];
    Regex::new(&patterns.join("|")).expect("the pattern is valid")
});

pub(crate) fn mask(message: &str, secrets: &Secrets) -> String {
    let mut hidden = vec![false; message.len()];
    let mut pieces = HashMap::<_, Vec<_>>::new();
    for (at, piece) in message.as_bytes().windows(PIECE).enumerate() {
        pieces.entry(piece).or_default().push(at);
    }
    for secret in &secrets.certain {
        let found = secret.as_bytes().windows(PIECE).filter_map(|piece| pieces.remove(piece));
        found.flatten().for_each(|at| hidden[at..at + PIECE].fill(true));
        for line in secret.lines().map(str::trim).filter(|line| (SHORTEST..PIECE).contains(&line.len())) {
            message.match_indices(line).for_each(|(at, _)| hidden[at..at + line.len()].fill(true));
        }
    }
    for value in secrets.possible.iter().filter(|value| value.len() >= SHORTEST) {
        for (at, _) in message.match_indices(value.as_str()) {
            let (before, after) = (message[..at].chars().next_back(), message[at + value.len()..].chars().next());
            if before == after && matches!(before, Some('"' | '\'' | '`')) {
                hidden[at..at + value.len()].fill(true);
            }
        }
    }
    let mut masked = String::new();
    for (at, character) in message.char_indices() {
        match hidden[at] {
            false => masked.push(character),
            true if masked.ends_with(MASK) => {}
            true => masked.push_str(MASK),
        }
    }
    QUOTES.replace_all(&masked, "$1$2$3$4***$5").into_owned()
}
