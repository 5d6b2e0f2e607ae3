//! A parsed Go template, checked for names that nothing defines.

use std::collections::HashMap;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Parser, PipeNode};

use super::budget::check_depth;
use super::functions;

pub(super) struct Program {
    pub(super) body: ListNode,
    pub(super) definitions: HashMap<String, ListNode>,
}

impl Program {
    /// As in Go, an unknown function or variable is an error even in a branch that is never taken.
    pub(super) fn parse(source: &str) -> Result<Self, String> {
        check_blocks(source)?;
        let parsed = Parser::new(source, "{{", "}}").and_then(Parser::parse);
        let (body, definitions) = parsed.map_err(|error| error.to_string())?;
        for list in definitions.iter().map(|definition| &definition.body).chain([&body]) {
            Names(vec!["$"]).list(list)?;
        }
        Ok(Self { body, definitions: definitions.into_iter().map(|each| (each.name.into(), each.body)).collect() })
    }
}

/// The parser forgives a missing `end`, drops all that follows a stray `end` or `else`, and recurses into a chain of
/// `else if` with no bound.
fn check_blocks(source: &str) -> Result<(), String> {
    // The depth within each open block.
    let mut open: Vec<usize> = Vec::new();
    let mut rest = source;
    while let Some((_, action)) = rest.split_once("{{") {
        let action = action.strip_prefix('-').unwrap_or(action).trim_start();
        // The parser names the place of an action that is not closed.
        let Some(after) = after_action(action) else { return Ok(()) };
        let depth = open.last().copied().unwrap_or(0);
        match first_word(action) {
            word @ ("else" | "end") if open.is_empty() => return Err(format!("unexpected {word} outside a block")),
            "if" | "range" | "with" | "define" | "block" => open.push(depth + 1),
            "else" if matches!(first_word(action["else".len()..].trim_start()), "if" | "with") => {
                open.pop();
                open.push(depth + 1);
            }
            "end" => _ = open.pop(),
            _ => {}
        }
        check_depth(depth)?;
        rest = after;
    }
    if open.is_empty() { Ok(()) } else { Err("a block has no end".to_owned()) }
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// What follows the action or comment that `action` begins within.
fn after_action(action: &str) -> Option<&str> {
    if let Some(comment) = action.strip_prefix("/*") {
        return Some(comment.split_once("*/")?.1);
    }
    let mut quote: Option<char> = None;
    let mut chars = action.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (None, '}') if action[at..].starts_with("}}") => return Some(&action[at + 2..]),
            (None, '"' | '\'' | '`') => quote = Some(c),
            (Some('"' | '\''), '\\') => _ = chars.next(),
            (Some(opening), _) if opening == c => quote = None,
            _ => {}
        }
    }
    None
}

/// The variables in scope.
struct Names<'a>(Vec<&'a str>);

impl<'a> Names<'a> {
    fn list(&mut self, list: &'a ListNode) -> Result<(), String> {
        list.nodes.iter().try_for_each(|node| match node {
            Node::List(list) => self.list(list),
            Node::Action(action) => self.pipe(&action.pipe),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => self.branch(branch),
            Node::Template(call) => call.pipe.iter().try_for_each(|pipe| self.pipe(pipe)),
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
        })
    }

    fn branch(&mut self, branch: &'a BranchNode) -> Result<(), String> {
        let outer = self.0.len();
        self.pipe(&branch.pipe)?;
        [&branch.body].into_iter().chain(&branch.else_body).try_for_each(|list| self.list(list))?;
        self.0.truncate(outer);
        Ok(())
    }

    fn pipe(&mut self, pipe: &'a PipeNode) -> Result<(), String> {
        self.0.extend(pipe.decl.iter().map(|name| name.as_str()));
        pipe.commands.iter().flat_map(|command| &command.args).try_for_each(|expression| self.expression(expression))
    }

    fn expression(&mut self, expression: &'a Expr) -> Result<(), String> {
        match expression {
            Expr::Identifier(_, name) if name != "and" && name != "or" => functions::find(name).map(drop),
            Expr::Variable(_, name, _) if !self.0.contains(&name.as_str()) => Err(format!("undefined variable {name}")),
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            Expr::Chain(_, inner, _) => self.expression(inner),
            _ => Ok(()),
        }
    }
}
