//! Parsing, guarded so that the parser's recursion fits on the stack.

use std::sync::LazyLock;

use jaq_core::load::lex::{Lexer, StrPart, Tok, Token};
use jaq_core::load::parse::{self, Parser};

pub(super) type Term<'s> = parse::Term<&'s str>;
pub(super) type Def<'s> = parse::Def<&'s str>;

const MAX_BYTES: usize = 4096;
const MAX_BRACKETS: usize = 128;
const MAX_NESTING: usize = 48;

pub(super) static PRELUDE: LazyLock<Vec<Def<'static>>> = LazyLock::new(|| {
    jaq_core::load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("the prelude is valid jq")
});

pub(super) fn parse(text: &str) -> Result<Term<'_>, String> {
    if text.len() > MAX_BYTES || text.matches(['(', '[', '{']).count() > MAX_BRACKETS {
        return Err(format!("has more than {MAX_BYTES} bytes or {MAX_BRACKETS} brackets"));
    }
    let invalid = |expected: &str| format!("is not valid: expected {expected}");
    let tokens = Lexer::new(text).lex().map_err(|errors| invalid(errors[0].0.as_str()))?;
    if nesting(&tokens) > MAX_NESTING {
        return Err(format!("is nested more than {MAX_NESTING} deep"));
    }
    Parser::new(&tokens).parse(Parser::term).map_err(|errors| invalid(errors[0].0.as_str()))
}

/// An upper bound on how deep the parser goes.
fn nesting(tokens: &[Token<&str>]) -> usize {
    let descends = |Token(text, _): &&Token<&str>| match *text {
        "==" | "!=" | "<=" | ">=" => false,
        "-" | "|" | "try" | "if" | "def" | "label" | "reduce" | "foreach" => true,
        other => other.ends_with('='),
    };
    tokens.iter().filter(descends).count() + tokens.iter().map(nesting_within).max().unwrap_or(0)
}

fn nesting_within(token: &Token<&str>) -> usize {
    let interpolated = |part: &StrPart<_, _>| if let StrPart::Term(token) = part { nesting_within(token) } else { 0 };
    match &token.1 {
        Tok::Block(tokens) => 1 + nesting(tokens),
        Tok::Str(parts) => parts.iter().map(interpolated).max().unwrap_or(0),
        _ => 0,
    }
}
