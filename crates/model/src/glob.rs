//! The glob dialect of Argo CD's projects and settings.
//!
//! `*` and `**` match any text, `?` one character, `[abc]`, `[a-c]` and `[!a]` one of a class, `{a,b}` one of
//! several patterns, and `\` quotes. In a path, `*` and `?` stop at `/`.

use std::iter::Peekable;
use std::str::Chars;

// Argo CD documents look-ahead for its lists, which the regex crate lacks.
use regress::Regex;

const MAX_NESTING: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the pattern {pattern:?} is not valid: {reason}")]
pub struct PatternError {
    pattern: String,
    reason: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Literal(char),
    One,
    Star,
    DoubleStar,
    Class { negated: bool, ranges: Vec<(char, char)> },
    Either(Vec<Vec<Term>>),
}

/// Whether `text` matches `pattern`. An invalid pattern matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    shortcut(pattern, text).unwrap_or_else(|| Glob::new(pattern).is_ok_and(|glob| glob.matches(text)))
}

/// As [`matches`], but `*` and `?` stop at `/`.
pub fn matches_path(pattern: &str, text: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.run(text, Some('/')))
}

/// The dialect of a project's resource lists, which is Go's `filepath.Match`: no braces, and classes like `[^a-z0-9]`.
pub fn matches_file_name(pattern: &str, text: &str) -> Result<bool, PatternError> {
    let terms = file_name_terms(&mut pattern.chars().peekable())
        .ok_or_else(|| PatternError { pattern: pattern.to_owned(), reason: "a class or an escape is incomplete" })?;
    Ok(Glob(terms).run(text, Some('/')))
}

/// Most patterns are `*` or a plain name, and need no parsing.
fn shortcut(pattern: &str, text: &str) -> Option<bool> {
    if pattern == "*" { Some(true) } else { (!pattern.contains(['*', '?', '[', '{', '\\'])).then(|| pattern == text) }
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        sequence(&mut pattern.chars().peekable(), 0)
            .map(Self)
            .map_err(|reason| PatternError { pattern: pattern.to_owned(), reason })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.run(text, None)
    }

    fn run(&self, text: &str, separator: Option<char>) -> bool {
        let text: Vec<char> = text.chars().collect();
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        advance(&self.0, &text, separator, &mut reached);
        reached[text.len()]
    }
}

/// Turns the set of positions where `terms` may start into the set where they may end. Each term is visited once,
/// so matching takes pattern length times text length.
fn advance(terms: &[Term], text: &[char], separator: Option<char>, reached: &mut [bool]) {
    for term in terms {
        match term {
            Term::Literal(literal) => take_one(text, reached, |c| c == *literal),
            Term::One => take_one(text, reached, |c| Some(c) != separator),
            Term::Class { negated, ranges } => {
                take_one(text, reached, |c| ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *negated);
            }
            Term::Star => take_many(text, reached, separator),
            Term::DoubleStar => take_many(text, reached, None),
            Term::Either(branches) => {
                let starts = reached.to_vec();
                reached.fill(false);
                for branch in branches {
                    let mut ends = starts.clone();
                    advance(branch, text, separator, &mut ends);
                    reached.iter_mut().zip(ends).for_each(|(position, end)| *position |= end);
                }
            }
        }
        if !reached.contains(&true) {
            return;
        }
    }
}

fn take_one(text: &[char], reached: &mut [bool], accepts: impl Fn(char) -> bool) {
    for (index, &c) in text.iter().enumerate().rev() {
        reached[index + 1] = reached[index] && accepts(c);
    }
    reached[0] = false;
}

fn take_many(text: &[char], reached: &mut [bool], stop: Option<char>) {
    for (index, &c) in text.iter().enumerate() {
        reached[index + 1] |= reached[index] && Some(c) != stop;
    }
}

type Input<'a> = Peekable<Chars<'a>>;

fn sequence(input: &mut Input, depth: usize) -> Result<Vec<Term>, &'static str> {
    if depth > MAX_NESTING {
        return Err("its braces are nested too deeply");
    }
    let mut terms = Vec::new();
    while let Some(c) = input.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
        match c {
            '*' if input.next_if_eq(&'*').is_some() => terms.push(Term::DoubleStar),
            '*' => terms.push(Term::Star),
            '?' => terms.push(Term::One),
            '[' => terms.push(class(input)?),
            '\\' => terms.extend(input.next().map(Term::Literal)),
            '{' => {
                let mut branches = vec![sequence(input, depth + 1)?];
                // As in Argo CD, the end of the pattern closes an open brace.
                while input.next() == Some(',') {
                    branches.push(sequence(input, depth + 1)?);
                }
                terms.push(Term::Either(branches));
            }
            _ => terms.push(Term::Literal(c)),
        }
    }
    Ok(terms)
}

/// A class is either one range or a list of characters, never a mix.
fn class(input: &mut Input) -> Result<Term, &'static str> {
    let negated = input.next_if_eq(&'!').is_some();
    let mut ranges = Vec::new();
    let mut ahead = input.clone();
    if let (Some(low), Some('-'), Some(high)) = (ahead.next(), ahead.next(), ahead.next()) {
        *input = ahead;
        ranges.extend((low <= high).then_some((low, high)));
    } else {
        while let Some(c) = input.next_if(|&c| c != ']') {
            let member = if c == '\\' { input.next() } else { Some(c) };
            ranges.extend(member.map(|c| (c, c)));
        }
    }
    if input.next() != Some(']') || ranges.is_empty() {
        return Err("brackets must hold one ascending range or a list of characters, and be closed");
    }
    Ok(Term::Class { negated, ranges })
}

fn file_name_terms(input: &mut Input) -> Option<Vec<Term>> {
    let member = |input: &mut Input| match input.next()? {
        '\\' => input.next(),
        '-' | ']' => None,
        c => Some(c),
    };
    let mut terms = Vec::new();
    while let Some(c) = input.next() {
        terms.push(match c {
            '*' => Term::Star,
            '?' => Term::One,
            '\\' => Term::Literal(input.next()?),
            '[' => {
                let negated = input.next_if_eq(&'^').is_some();
                let mut ranges = Vec::new();
                while ranges.is_empty() || input.next_if_eq(&']').is_none() {
                    let low = member(input)?;
                    ranges.push((low, if input.next_if_eq(&'-').is_some() { member(input)? } else { low }));
                }
                Term::Class { negated, ranges }
            }
            _ => Term::Literal(c),
        });
    }
    Some(terms)
}

/// A list of names, each a glob or a `/regular expression/`.
#[derive(Clone, Debug, Default)]
pub struct NameList {
    patterns: Vec<String>,
    globs: Vec<Glob>,
    expressions: Vec<Regex>,
}

impl NameList {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, PatternError> {
        let mut list = Self::default();
        for pattern in patterns {
            let pattern: String = pattern.into();
            match pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(expression) => list.expressions.push(Regex::new(expression).map_err(|_| PatternError {
                    pattern: pattern.clone(),
                    reason: "it is not a regular expression",
                })?),
                None => list.globs.push(Glob::new(&pattern)?),
            }
            list.patterns.push(pattern);
        }
        Ok(list)
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(name))
            || self.expressions.iter().any(|regex| regex.find(name).is_some())
    }
}

impl PartialEq for NameList {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_and_path_matching() {
        for (pattern, text, plain, path) in [
            ("", "", true, true),
            ("", "a", false, false),
            ("*", "a/b", true, false),
            ("**", "a/b", true, true),
            ("https://h/o-**", "https://h/o-a/b", true, true),
            ("a?c", "a/c", true, false),
            ("a?c", "aéc", true, true),
            ("a*a", "a", false, false),
            ("[a-c]x", "bx", true, true),
            ("[!a-c]x", "bx", false, false),
            ("[^a]", "^", true, true),
            ("[^a]", "b", false, false),
            ("[ab-d]", "c", false, false),
            ("{dev,qa-{1,2}}-*", "qa-2-x", true, true),
            ("a{,b}", "a", true, true),
            ("a,b}", "a,b}", true, true),
            (r"a\*", "a*", true, true),
            (r"a\*", "ab", false, false),
        ] {
            assert_eq!((matches(pattern, text), matches_path(pattern, text)), (plain, path), "{pattern} on {text}");
        }
    }

    #[test]
    fn file_name_patterns() {
        for (pattern, text, expected) in [
            ("*", "", Some(true)),
            ("*.k8s.io", "rbac.k8s.io", Some(true)),
            ("team-[a-c0-9]", "team-7", Some(true)),
            ("[^a]", "b", Some(true)),
            ("[!a]", "b", Some(false)),
            ("{a,b}", "a", Some(false)),
            ("[a", "a", None),
        ] {
            assert_eq!(matches_file_name(pattern, text).ok(), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn invalid_patterns_are_refused() {
        for pattern in ["[", "[]", "[a", "[z-a]", "[a-z0-9]", &"{".repeat(100_000)] {
            assert!(Glob::new(pattern).is_err());
        }
    }

    #[test]
    fn patterns_that_make_backtracking_explode_finish() {
        assert!(!matches(&format!("{}b", "*a{a,*}".repeat(100)), &"a".repeat(300)));
    }

    #[test]
    fn agrees_with_the_equivalent_regular_expression() {
        let pieces = [("a", "a"), ("/", "/"), ("*b", "[^/]*b"), ("**a", ".*a"), ("?", "[^/]"), ("{a,b/,}", "(a|b/|)")];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (glob, regex): (String, String) =
                (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).unzip();
            let regex = regex::Regex::new(&format!("^{regex}$")).unwrap();
            for _ in 0..30 {
                let text: String = (0..random.usize(..6)).map(|_| ['a', 'b', '/'][random.usize(..3)]).collect();
                assert_eq!(matches_path(&glob, &text), regex.is_match(&text), "{glob} on {text}");
            }
        }
    }

    #[test]
    fn lists_mix_globs_and_expressions() {
        let list = NameList::new(["team-*", "/^app-[0-9]+$/"]).unwrap();
        assert_eq!(["team-a", "app-12", "app-x"].map(|name| list.matches(name)), [true, true, false]);
        let all_but = NameList::new(["/^((?!kube-).)*$/"]).unwrap();
        assert!(all_but.matches("team") && !all_but.matches("kube-system"));
        assert!(NameList::new(["/(/"]).is_err());
    }
}
