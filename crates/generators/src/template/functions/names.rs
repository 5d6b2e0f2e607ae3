//! Letter case, and names that Kubernetes and URLs accept.

use super::{Call, Function, Outcome};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("lower", 1..=1, |a| each(a, |_, c| lower(c))),
    Function("upper", 1..=1, |a| each(a, |_, c| upper(c))),
    Function("title", 1..=1, |a| {
        each(a, |before, c| {
            let is_inside = before.is_alphanumeric() || before == '_' || !(before.is_ascii() || before.is_whitespace());
            if is_inside { c } else { upper(c) }
        })
    }),
    Function("untitle", 1..=1, |a| each(a, |before, c| if before.is_whitespace() { lower(c) } else { c })),
    Function("swapcase", 1..=1, |a| each(a, |_, c| if c.is_uppercase() { lower(c) } else { upper(c) })),
    Function("initials", 1..=1, |a| {
        Ok(a.text(0)?.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>().into())
    }),
    Function("snakecase", 1..=1, |a| Ok(separate(a.text(0)?, '_').into())),
    Function("kebabcase", 1..=1, |a| Ok(separate(a.text(0)?, '-').into())),
    Function("camelcase", 1..=1, |a| Ok(join_words(a.text(0)?).into())),
    Function("normalize", 1..=1, |a| Ok(normalize(a.text(0)?).into())),
    Function("slugify", 1..=3, |a| {
        let length = if a.len() > 1 { a.int(0)? } else { 50 };
        let length = usize::try_from(length).ok().filter(|length| *length > 0).unwrap_or(usize::MAX);
        Ok(slug(&normalize(a.text(a.len() - 1)?), length, a.len() < 3 || a.bool(1)?).into())
    }),
];

/// Maps each character, knowing the one before it.
fn each(call: &Call, map: fn(char, char) -> char) -> Outcome {
    let text = call.text(0)?;
    Ok([' ']
        .into_iter()
        .chain(text.chars())
        .zip(text.chars())
        .map(|(before, c)| map(before, c))
        .collect::<String>()
        .into())
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    mapped.next().filter(|_| mapped.next().is_none()).unwrap_or(c)
}

fn is_connector(c: char) -> bool {
    matches!(c, '-' | '_') || c.is_whitespace()
}

/// `HTTPServer2xx` becomes `http_server_2xx`.
fn separate(text: &str, connector: char) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_small = |c: &char| c.is_alphabetic() && !c.is_uppercase();
    let (mut output, mut in_number_word) = (String::new(), false);
    for (at, &c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).map(|at| chars[at]).filter(|before| before.is_alphanumeric());
        in_number_word &= before.is_some() && !c.is_uppercase();
        let begins_word = before.is_some_and(|before| {
            if c.is_uppercase() {
                !before.is_uppercase() || chars.get(at + 1).is_some_and(is_small)
            } else if c.is_numeric() && !before.is_numeric() && !in_number_word {
                chars[at..].iter().find(|c| !c.is_numeric()).is_some_and(is_small)
            } else {
                false
            }
        });
        in_number_word |= c.is_numeric();
        output.extend(begins_word.then_some(connector));
        output.push(if is_connector(c) { connector } else { lower(c) });
    }
    output
}

/// `http_server` becomes `HttpServer`. Of a run of connectors between two words, only the last one goes.
fn join_words(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut output = text[..text.len() - words.len()].to_owned();
    let (mut chars, mut begins_word, mut is_shouting) = (words.chars().peekable(), true, false);
    while let Some(c) = chars.next() {
        if is_connector(c) {
            output.extend(chars.peek().is_none_or(|next| is_connector(*next)).then_some(c));
        } else if begins_word {
            is_shouting = c.is_uppercase();
            output.push(upper(c));
        } else {
            is_shouting &= c.is_uppercase();
            output.push(if is_shouting { lower(c) } else { c });
        }
        begins_word = is_connector(c);
    }
    output
}

/// A DNS name.
pub(crate) fn normalize(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    name.chars().map(lower).map(allowed).take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// Lower-case words joined by dashes, cut to `length`; with `whole_words`, at a dash if there is one.
pub(crate) fn slug(text: &str, length: usize, whole_words: bool) -> String {
    let spelt = text.replace('&', "and").replace('@', "at").replace(['"', '\'', '’'], "");
    let mut ascii = deunicode::deunicode_with_tofu(&spelt, "").to_ascii_lowercase();
    if !whole_words {
        ascii.truncate(length);
    }
    let words: Vec<_> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    if slug.len() > length {
        slug.truncate(slug[..=length].rfind('-').unwrap_or(length));
    }
    slug
}
