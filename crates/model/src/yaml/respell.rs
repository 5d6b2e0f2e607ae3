//! Spellings that kubectl reads and the YAML specification forbids: `[-f, -]`, `"it\'s"` and `"text"#comment`.

use granit_parser::{ErrorKind, Parser};

/// Each fix costs a pass over the text. After this many bytes in all, the next one is left as an error.
const PASS_BUDGET: usize = 16 << 20;

/// The text in a spelling that the parser accepts, with every line in its place. `None` if nothing was changed.
pub(super) fn respell(original: &str) -> Option<String> {
    let mut text = original.to_owned();
    for _ in 0..=PASS_BUDGET / text.len().max(1) {
        if fix_first(&mut text).is_none() {
            break;
        }
    }
    (text != original).then_some(text)
}

fn fix_first(text: &mut String) -> Option<()> {
    let error = Parser::new_from_str(text).find_map(Result::err)?;
    let (at, first) = text.char_indices().nth(error.marker().index())?;
    match (error.kind(), first) {
        (ErrorKind::PlainScalarStartsWithDashFlowIndicator, '-') => text.replace_range(at..=at, "'-'"),
        (ErrorKind::CommentNotSeparated, '#') => text.insert(at, ' '),
        (ErrorKind::UnknownQuotedScalarEscape, '"') => drop(text.remove(at + escaped_apostrophe(&text[at..])?)),
        _ => return None,
    }
    Some(())
}

/// Where the first `\'` is in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (at, b'\\') if bytes.next()?.1 == b'\'' => return Some(at),
            _ => {}
        }
    }
}
