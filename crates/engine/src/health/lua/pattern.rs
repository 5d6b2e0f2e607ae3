//! Lua's string patterns. Its own matcher cannot be interrupted, and can backtrack for hours.

use std::ops::Range;

use mlua::{Error, Result};

use super::clock::Clock;

const MAX_CAPTURES: usize = 32;
const MAX_PATTERN_BYTES: usize = 4096;
const STEPS_BETWEEN_CHECKS: usize = 4096;

#[derive(Debug, PartialEq)]
pub(super) enum Capture {
    Text(Range<usize>),
    Position(usize),
}

enum Piece<'p> {
    Repeat { class: &'p [u8], min: usize, max: usize, lazy: bool },
    Open(usize),
    Close(usize),
    Position(usize),
    Again(usize),
    Balanced(u8, u8),
    Frontier(&'p [u8]),
    End,
}

/// A repetition that could still take another length.
struct Choice {
    piece: usize,
    start: usize,
    taken: usize,
}

/// The first match that starts at `from` or later, and its captures.
pub(super) fn search(
    text: &[u8],
    pattern: &[u8],
    from: usize,
    clock: &Clock,
) -> Result<Option<(Range<usize>, Vec<Capture>)>> {
    let anchored = pattern.strip_prefix(b"^");
    let (pieces, count) = parse(anchored.unwrap_or(pattern))?;
    let captures = (0..count).map(|_| Capture::Text(0..0)).collect();
    let mut matcher = Matcher { text, pieces: &pieces, captures, choices: Vec::new(), steps: 0, clock };
    for start in from..=if anchored.is_some() { from } else { text.len() } {
        if let Some(end) = matcher.match_at(start)? {
            return Ok(Some((start..end, matcher.captures)));
        }
    }
    Ok(None)
}

fn malformed(why: &str) -> Error {
    Error::runtime(format!("malformed pattern ({why})"))
}

/// The pieces, and the number of captures.
fn parse(mut rest: &[u8]) -> Result<(Vec<Piece<'_>>, usize)> {
    if rest.len() > MAX_PATTERN_BYTES {
        return Err(malformed("too long"));
    }
    let (mut pieces, mut open, mut count) = (Vec::new(), Vec::new(), 0);
    while !rest.is_empty() {
        let (piece, length) = match *rest {
            [b'(', ..] if count == MAX_CAPTURES => return Err(malformed("too many captures")),
            [b'(', b')', ..] => (Piece::Position(count), 2),
            [b'(', ..] => (Piece::Open(count), 1),
            [b')', ..] => (Piece::Close(open.pop().ok_or_else(|| malformed("unopened capture"))?), 1),
            [b'$'] => (Piece::End, 1),
            [b'%', b'b', first, last, ..] => (Piece::Balanced(first, last), 4),
            [b'%', b'f', b'[', ..] => {
                let length = 2 + class_length(&rest[2..])?;
                (Piece::Frontier(&rest[2..length]), length)
            }
            [b'%', b'b' | b'f', ..] => return Err(malformed("missing arguments to '%b' or '%f'")),
            [b'%', digit @ b'0'..=b'9', ..] => {
                let closed = (0..count).find(|index| index + 1 == usize::from(digit - b'0') && !open.contains(index));
                (Piece::Again(closed.ok_or_else(|| malformed("invalid capture index"))?), 2)
            }
            _ => {
                let class = &rest[..class_length(rest)?];
                let (min, max, lazy) = match rest.get(class.len()) {
                    Some(b'?') => (0, 1, false),
                    Some(b'*') => (0, usize::MAX, false),
                    Some(b'+') => (1, usize::MAX, false),
                    Some(b'-') => (0, usize::MAX, true),
                    _ => (1, 1, false),
                };
                (Piece::Repeat { class, min, max, lazy }, class.len() + usize::from(min != max))
            }
        };
        open.extend(matches!(piece, Piece::Open(_)).then_some(count));
        count += usize::from(matches!(piece, Piece::Open(_) | Piece::Position(_)));
        pieces.push(piece);
        rest = &rest[length..];
    }
    if open.is_empty() { Ok((pieces, count)) } else { Err(malformed("unfinished capture")) }
}

fn class_length(pattern: &[u8]) -> Result<usize> {
    let first = match pattern {
        [b'%'] => return Err(malformed("ends with '%'")),
        [b'%', ..] => return Ok(2),
        [b'[', b'^', ..] => 2,
        [b'[', ..] => 1,
        _ => return Ok(1),
    };
    let mut at = first;
    loop {
        match pattern.get(at).ok_or_else(|| malformed("missing ']'"))? {
            b']' if at > first => return Ok(at + 1),
            b'%' => at += 2,
            _ => at += 1,
        }
    }
}

fn is_in_class(class: &[u8], byte: u8) -> bool {
    match class {
        [b'.'] => true,
        [b'%', name] => is_in_named(*name, byte),
        [b'[', b'^', set @ .., b']'] => !is_in_set(set, byte),
        [b'[', set @ .., b']'] => is_in_set(set, byte),
        _ => class == [byte],
    }
}

fn is_in_set(mut set: &[u8], byte: u8) -> bool {
    loop {
        let (found, rest) = match set {
            [] => return false,
            [b'%', name, rest @ ..] => (is_in_named(*name, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [single, rest @ ..] => (*single == byte, rest),
        };
        if found {
            return true;
        }
        set = rest;
    }
}

fn is_in_named(name: u8, byte: u8) -> bool {
    let found = match name.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return name == byte,
    };
    found != name.is_ascii_uppercase()
}

struct Matcher<'a> {
    text: &'a [u8],
    pieces: &'a [Piece<'a>],
    /// Backtracking need not restore them: the pieces after a choice all run again.
    captures: Vec<Capture>,
    choices: Vec<Choice>,
    steps: usize,
    clock: &'a Clock,
}

impl Matcher<'_> {
    fn match_at(&mut self, start: usize) -> Result<Option<usize>> {
        let (mut piece, mut at) = (0, start);
        while piece < self.pieces.len() {
            (piece, at) = match self.advance(piece, at)? {
                Some(end) => (piece + 1, end),
                None if let Some(resumed) = self.backtrack() => resumed,
                None => return Ok(None),
            };
        }
        Ok(Some(at))
    }

    /// Where the piece ends, if it matches at `at`.
    fn advance(&mut self, piece: usize, at: usize) -> Result<Option<usize>> {
        self.spend(1)?;
        let rest = &self.text[at..];
        let length = match self.pieces[piece] {
            Piece::Repeat { class, min, max, lazy } => {
                let mut taken = 0;
                while !lazy && taken < max.min(rest.len()) && is_in_class(class, rest[taken]) {
                    self.spend(class.len())?;
                    taken += 1;
                }
                self.choices.extend((lazy || taken > min).then_some(Choice { piece, start: at, taken }));
                (taken >= min).then_some(taken)
            }
            Piece::Open(index) => self.capture(index, Capture::Text(at..at)),
            Piece::Position(index) => self.capture(index, Capture::Position(at)),
            Piece::Close(index) => self.capture(index, Capture::Text(self.span(index).start..at)),
            Piece::Again(index) => {
                let earlier = &self.text[self.span(index)];
                self.spend(earlier.len() / 32)?;
                rest.starts_with(earlier).then_some(earlier.len())
            }
            Piece::Balanced(first, last) if rest.first() == Some(&first) => {
                let mut depth = 1;
                let end = rest[1..].iter().position(|byte| {
                    depth += if *byte == last { -1 } else { i32::from(*byte == first) };
                    depth == 0
                });
                self.spend(end.unwrap_or(rest.len()))?;
                end.map(|end| end + 2)
            }
            Piece::Balanced(..) => None,
            Piece::Frontier(class) => {
                let is_in = |byte: Option<&u8>| is_in_class(class, byte.copied().unwrap_or(0));
                (!is_in(self.text[..at].last()) && is_in(rest.first())).then_some(0)
            }
            Piece::End => rest.is_empty().then_some(0),
        };
        Ok(length.map(|length| at + length))
    }

    /// The piece and the position from which to go on, after the latest choice has been made differently.
    fn backtrack(&mut self) -> Option<(usize, usize)> {
        loop {
            let Choice { piece, start, taken } = self.choices.pop()?;
            let taken = match self.pieces[piece] {
                Piece::Repeat { class, lazy: true, .. } => match self.text.get(start + taken) {
                    Some(byte) if is_in_class(class, *byte) => taken + 1,
                    _ => continue,
                },
                Piece::Repeat { min, .. } if taken > min => taken - 1,
                _ => continue,
            };
            self.choices.push(Choice { piece, start, taken });
            return Some((piece + 1, start + taken));
        }
    }

    fn capture(&mut self, index: usize, capture: Capture) -> Option<usize> {
        self.captures[index] = capture;
        Some(0)
    }

    fn span(&self, index: usize) -> Range<usize> {
        match &self.captures[index] {
            Capture::Text(span) => span.clone(),
            Capture::Position(at) => *at..*at,
        }
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps >= STEPS_BETWEEN_CHECKS {
            self.steps = 0;
            self.clock.check()?;
        }
        Ok(())
    }
}
