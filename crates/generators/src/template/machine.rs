//! Runs a Go template. The parser's crate has an executor too, but with no mutable maps, no bound on memory, and
//! floats that print differently from Go's.

use std::fmt::Write;
use std::rc::Rc;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr, TemplateNode};

use super::budget::{Budget, check_depth, check_text};
use super::functions::{self, Patterns};
use super::program::Program;
use super::value::{Map, Value};
use super::{MissingKey, TemplateError};

/// What lasts while all fields are rendered for one set of parameters.
pub(super) struct Session<'a> {
    pub(super) budget: Budget,
    pub(super) patterns: &'a Patterns,
    pub(super) changed_maps: Vec<Rc<Map>>,
}

/// Only a changed map can hold itself, or begin a chain too long to be dropped by recursion.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.changed_maps.iter().for_each(|map| drop(map.fields.take()));
    }
}

enum Flow {
    Next,
    Break,
    Continue,
}

type Outcome<T> = Result<T, TemplateError>;

pub(super) fn run(program: &Program, data: &Value, missing: MissingKey, session: &mut Session) -> Outcome<String> {
    let variables = vec![("$", data.clone())];
    let mut machine = Machine { program, session, missing, variables, depth: 0, output: String::new() };
    match machine.list(&program.body, data)? {
        Flow::Next => Ok(machine.output),
        Flow::Break | Flow::Continue => Err("break or continue outside a range".into()),
    }
}

struct Machine<'a, 's> {
    program: &'a Program,
    session: &'a mut Session<'s>,
    missing: MissingKey,
    variables: Vec<(&'a str, Value)>,
    depth: usize,
    output: String,
}

impl<'a> Machine<'a, '_> {
    fn list(&mut self, list: &'a ListNode, dot: &Value) -> Outcome<Flow> {
        self.nested(|machine| {
            for node in &list.nodes {
                let flow = machine.node(node, dot)?;
                check_text(machine.output.len())?;
                if !matches!(flow, Flow::Next) {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.session.budget.step()?;
        self.depth += 1;
        check_depth(self.depth)?;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    fn scoped(&mut self, run: impl FnOnce(&mut Self) -> Outcome<Flow>) -> Outcome<Flow> {
        let outer = self.variables.len();
        let flow = run(self);
        self.variables.truncate(outer);
        flow
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Outcome<Flow> {
        self.session.budget.step()?;
        match node {
            Node::Text(text) => self.output.push_str(&text.text),
            Node::Action(action) => {
                let value = self.declaring(&action.pipe, dot)?;
                if action.pipe.decl.is_empty() {
                    self.session.budget.weigh(&value)?;
                    match value {
                        Value::Nil => self.output.push_str("<no value>"),
                        value => _ = write!(self.output, "{value}"),
                    }
                }
            }
            Node::If(branch) => return self.scoped(|machine| machine.choose(branch, dot, false)),
            Node::With(branch) => return self.scoped(|machine| machine.choose(branch, dot, true)),
            Node::Range(branch) => return self.scoped(|machine| machine.range(branch, dot)),
            Node::Template(call) => self.template(call, dot)?,
            Node::List(list) => return self.list(list, dot),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => {}
        }
        Ok(Flow::Next)
    }

    fn choose(&mut self, branch: &'a BranchNode, dot: &Value, rebind: bool) -> Outcome<Flow> {
        let value = self.declaring(&branch.pipe, dot)?;
        if value.is_true() {
            self.list(&branch.body, if rebind { &value } else { dot })
        } else {
            self.otherwise(branch, dot)
        }
    }

    fn otherwise(&mut self, branch: &'a BranchNode, dot: &Value) -> Outcome<Flow> {
        branch.else_body.as_ref().map_or(Ok(Flow::Next), |body| self.list(body, dot))
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Outcome<Flow> {
        let (pipe, subject) = (&branch.pipe, self.pipe(&branch.pipe, dot)?);
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::Nil => Box::new(std::iter::empty()),
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Map(map) => {
                self.session.budget.weigh(&subject)?;
                Box::new(map.snapshot().into_iter().map(|(key, item)| (key.into(), item)))
            }
            Value::Int(count) | Value::Long(count) if pipe.decl.len() < 2 => {
                Box::new((0..*count).map(|n| (Value::Nil, Value::Int(n))))
            }
            other => return Err(format!("range cannot iterate over a {}", other.type_name()).into()),
        };
        let mut entries = entries.peekable();
        if entries.peek().is_none() {
            pipe.decl.iter().try_for_each(|name| self.bind(name, subject.clone(), pipe.is_assign))?;
            return self.otherwise(branch, dot);
        }
        for (key, item) in entries {
            let flow = self.scoped(|machine| {
                for (name, value) in pipe.decl.iter().rev().zip([item.clone(), key]) {
                    machine.bind(name, value, pipe.is_assign)?;
                }
                machine.list(&branch.body, &item)
            })?;
            if matches!(flow, Flow::Break) {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn template(&mut self, call: &'a TemplateNode, dot: &Value) -> Outcome<()> {
        let body = self.program.definitions.get(call.name.as_str());
        let body = body.ok_or_else(|| format!("template {:?} is not defined", call.name))?;
        let dot = call.pipe.as_ref().map_or(Ok(Value::Nil), |pipe| self.declaring(pipe, dot))?;
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.list(body, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn bind(&mut self, name: &'a str, value: Value, exists: bool) -> Outcome<()> {
        if exists {
            *self.variable(name)? = value;
        } else {
            self.variables.push((name, value));
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Outcome<&mut Value> {
        self.session.budget.spend(self.variables.len())?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        Ok(&mut found.ok_or_else(|| format!("undefined variable {name}"))?.1)
    }

    fn declaring(&mut self, pipe: &'a PipeNode, dot: &Value) -> Outcome<Value> {
        let value = self.pipe(pipe, dot)?;
        pipe.decl.iter().try_for_each(|name| self.bind(name, value.clone(), pipe.is_assign))?;
        Ok(value)
    }

    fn pipe(&mut self, pipe: &'a PipeNode, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for command in &pipe.commands {
            let (head, rest) = command.args.split_first().ok_or("empty command")?;
            piped = Some(match head {
                Expr::Identifier(_, name) => self.call(name, rest, piped, dot)?,
                Expr::Nil(_) => return Err("nil is not a command".into()),
                _ if rest.is_empty() && piped.is_none() => self.expression(head, dot)?,
                _ => self.method(head, rest, piped, dot)?,
            });
        }
        Ok(piped.unwrap_or_default())
    }

    fn arguments(&mut self, written: &'a [Expr], piped: Option<Value>, dot: &Value) -> Outcome<Vec<Value>> {
        written.iter().map(|argument| self.expression(argument, dot)).chain(piped.map(Ok)).collect()
    }

    fn call(&mut self, name: &str, written: &'a [Expr], piped: Option<Value>, dot: &Value) -> Outcome<Value> {
        if let "and" | "or" = name {
            let mut last = None;
            for argument in written {
                let value = self.expression(argument, dot)?;
                if value.is_true() == (name == "or") {
                    return Ok(value);
                }
                last = Some(value);
            }
            return Ok(piped.or(last).ok_or_else(|| format!("{name} needs an argument"))?);
        }
        let arguments = self.arguments(written, piped, dot)?;
        Ok(functions::find(name)?.call(&arguments, self.session).map_err(|cause| format!("{name}: {cause}"))?)
    }

    fn method(&mut self, head: &'a Expr, written: &'a [Expr], piped: Option<Value>, dot: &Value) -> Outcome<Value> {
        let (start, path) = self.start_of_path(head, dot)?;
        let (name, path) = path.split_last().ok_or("only a function takes arguments")?;
        let receiver = self.fields(start, path)?;
        Ok(functions::method(&receiver, name, &self.arguments(written, piped, dot)?)?)
    }

    fn expression(&mut self, expression: &'a Expr, dot: &Value) -> Outcome<Value> {
        self.nested(|machine| {
            let (start, path) = machine.start_of_path(expression, dot)?;
            machine.fields(start, path)
        })
    }

    /// The value of an expression up to its first field, and the fields.
    fn start_of_path(&mut self, expression: &'a Expr, dot: &Value) -> Outcome<(Value, &'a [SmolStr])> {
        let value = match expression {
            Expr::Field(_, path) => return Ok((dot.clone(), path)),
            Expr::Variable(_, name, path) => return Ok((self.variable(name)?.clone(), path)),
            Expr::Chain(_, inner, path) => return Ok((self.expression(inner, dot)?, path)),
            Expr::Dot(_) => dot.clone(),
            Expr::Identifier(_, name) => self.call(name, &[], None, dot)?,
            Expr::Pipe(_, pipe) => self.declaring(pipe, dot)?,
            Expr::String(_, text) => {
                self.session.budget.spend(text.len())?;
                (**text).into()
            }
            Expr::Number(_, Number::Int(number)) => Value::Int(*number),
            Expr::Number(_, Number::Float(number)) => Value::Float(*number),
            Expr::Number(_, Number::Uint(number)) => return Err(format!("{number} overflows int").into()),
            Expr::Bool(_, value) => Value::Bool(*value),
            Expr::Nil(_) => Value::Nil,
        };
        Ok((value, &[]))
    }

    fn fields(&self, start: Value, path: &[SmolStr]) -> Outcome<Value> {
        // A key that is absent has absent fields, while one that holds null has none.
        let mut current = Some(start).filter(|value| *value != Value::Nil);
        for name in path {
            current = match &current {
                Some(Value::Map(map)) => {
                    map.get(name).or_else(|| (self.missing == MissingKey::Zero).then(|| map.zero()))
                }
                Some(typed @ (Value::Time(_) | Value::Version(_))) => Some(functions::method(typed, name, &[])?),
                Some(other) => {
                    let cause = format!("can't evaluate field {name} in type {}", other.type_name());
                    return Err(TemplateError::Missing(cause));
                }
                None => None,
            };
            if current.is_none() && self.missing == MissingKey::Error {
                return Err(TemplateError::Missing(format!("map has no entry for key {name:?}")));
            }
        }
        Ok(current.unwrap_or_default())
    }
}
