//! A parsed Go template, checked for names that nothing defines.

use std::collections::HashMap;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Parser, PipeNode};

use super::functions;

pub(super) struct Program {
    pub(super) body: ListNode,
    pub(super) definitions: HashMap<String, ListNode>,
}

impl Program {
    /// As in Go, an unknown function or variable is an error even in a branch that is never taken.
    pub(super) fn parse(source: &str) -> Result<Self, String> {
        let parsed = Parser::new(source, "{{", "}}").and_then(Parser::parse);
        let (body, definitions) = parsed.map_err(|error| error.to_string())?;
        for list in definitions.iter().map(|definition| &definition.body).chain([&body]) {
            Names(vec!["$"]).list(list)?;
        }
        Ok(Self { body, definitions: definitions.into_iter().map(|each| (each.name.into(), each.body)).collect() })
    }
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
