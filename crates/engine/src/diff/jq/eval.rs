//! Runs an expression. Each part is run to its end before the next, so nothing here is lazy.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::path::{Opt, Part};
use serde_json::{Map, Value, json};

use super::functions::{self, calculate, compare, float, number, text};
use super::item::{Flow, Item, Json, Place, Stop, unsupported};
use super::meter::{Meter, weight};
use super::syntax::{Def, PRELUDE, Term};
use super::trail::Trail;
use crate::json::{self, Path, Step};

const MAX_DEPTH: usize = 128;

pub(super) struct Evaluator<'m, 'a> {
    meter: &'m mut Meter<'a>,
    trail: Trail,
    depth: usize,
}

/// The results so far. They stand even if an error follows, as `try` shows.
type Output<'a> = Vec<Item<'a>>;

struct Scope<'s, 'a> {
    binding: Binding<'s, 'a>,
    outer: Option<&'s Scope<'s, 'a>>,
}

enum Binding<'s, 'a> {
    Variable(&'s str, Json<'a>),
    Definitions(&'s [Def<'s>]),
    Argument(&'s str, &'s Term<'s>, &'s Scope<'s, 'a>),
}

impl<'s, 'a> Scope<'s, 'a> {
    fn with(&'s self, binding: Binding<'s, 'a>) -> Self {
        Self { binding, outer: Some(self) }
    }

    fn outwards(&'s self) -> impl Iterator<Item = &'s Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    fn variable(&'s self, name: &str) -> Flow<Json<'a>> {
        let found = self.outwards().find_map(|scope| match &scope.binding {
            Binding::Variable(bound, json) if *bound == name => Some(json.clone()),
            _ => None,
        });
        found.ok_or_else(|| unsupported(&format!("the unbound variable {name}")))
    }
}

fn attempt(flow: Flow) -> Flow {
    if let Err(Stop::Error) = flow { Ok(()) } else { flow }
}

fn variable_name<'s>(pattern: &Pattern<&'s str>) -> Flow<&'s str> {
    if let Pattern::Var(name) = pattern { Ok(name) } else { Err(unsupported("destructuring")) }
}

impl<'m, 'a> Evaluator<'m, 'a> {
    pub(super) fn new(meter: &'m mut Meter<'a>) -> Self {
        Self { meter, trail: Trail::default(), depth: 0 }
    }

    pub(super) fn paths(&mut self, term: &Term, object: &'a Value) -> Flow<Vec<Path>> {
        let scope = Scope { binding: Binding::Definitions(&PRELUDE), outer: None };
        let mut paths = self.paths_in(term, &Json::Borrowed(object), &scope)?;
        // The object itself cannot be left out.
        paths.retain(|path| !path.is_empty());
        Ok(paths)
    }

    fn paths_in(&mut self, term: &Term, root: &Json<'a>, scope: &Scope<'_, 'a>) -> Flow<Vec<Path>> {
        let mut paths = Vec::new();
        self.each(term, &Item { json: root.clone(), place: Place::Root }, scope, &mut |this, item| {
            paths.extend(this.trail.paths(item.place, this.meter)?);
            Ok(())
        })?;
        Ok(paths)
    }

    fn each(
        &mut self,
        term: &Term,
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        then: &mut dyn FnMut(&mut Self, Item<'a>) -> Flow,
    ) -> Flow {
        let mut items = Vec::new();
        let ending = self.run(term, input, scope, &mut items);
        if !matches!(ending, Err(Stop::Refused(_))) {
            self.deeper(&mut |this| items.drain(..).try_for_each(|item| then(this, item)))?;
        }
        ending
    }

    fn each_value(
        &mut self,
        term: &Term,
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        then: &mut dyn FnMut(&mut Self, Json<'a>) -> Flow,
    ) -> Flow {
        self.each(term, &Item::untracked(input.json.clone()), scope, &mut |this, item| then(this, item.json))
    }

    /// Calls `then` with each way to take one value from each term.
    fn each_choice(
        &mut self,
        terms: &[&Term],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        chosen: &[&Value],
        then: &mut dyn FnMut(&mut Self, &[&Value]) -> Flow,
    ) -> Flow {
        let Some((first, rest)) = terms.split_first() else { return then(self, chosen) };
        self.each_value(first, input, scope, &mut |this, value| {
            this.each_choice(rest, input, scope, &[chosen, &[&*value]].concat(), then)
        })
    }

    fn deeper(&mut self, work: &mut dyn FnMut(&mut Self) -> Flow) -> Flow {
        if self.depth == MAX_DEPTH {
            return Err(Stop::Refused(format!("goes more than {MAX_DEPTH} calls deep")));
        }
        self.depth += 1;
        let flow = work(self);
        self.depth -= 1;
        flow
    }

    fn give(&mut self, value: Value, input: &Item<'a>, out: &mut Output<'a>) -> Flow {
        self.meter.spend(2 + weight(&value))?;
        out.push(input.gives(value));
        Ok(())
    }

    fn run(&mut self, term: &Term, input: &Item<'a>, scope: &Scope<'_, 'a>, out: &mut Output<'a>) -> Flow {
        self.meter.spend(1)?;
        self.deeper(&mut |this| match term {
            Term::BinOp(left, operator, right) => this.operate(operator, [left, right], input, scope, out),
            Term::Path(head, path) => this.follow(head, &path.0, input, scope, out),
            Term::Call(name, arguments) => this.call(name, arguments, input, scope, out),
            Term::IfThenElse(arms, otherwise) => this.branch(arms, otherwise.as_deref(), input, scope, out),
            _ => this.run_plain(term, input, scope, out),
        })
    }

    fn run_plain(&mut self, term: &Term, input: &Item<'a>, scope: &Scope<'_, 'a>, out: &mut Output<'a>) -> Flow {
        match term {
            Term::Id => out.push(input.clone()),
            Term::Var(name) => out.push(input.gives(scope.variable(name)?)),
            Term::Recurse => self.descend(input, out)?,
            Term::Num(digits) => self.give(number(digits.parse().map_err(|_| Stop::Error)?)?, input, out)?,
            Term::Neg(term) => {
                self.each_value(term, input, scope, &mut |this, value| {
                    this.give(number(-float(&value)?)?, input, out)
                })?;
            }
            Term::Str(None, parts) => self.string(parts, input, scope, out)?,
            Term::Arr(term) => self.array(term.as_deref(), input, scope, out)?,
            Term::Obj(entries) => self.object(entries, input, scope, out)?,
            Term::Def(definitions, term) => {
                self.run(term, input, &scope.with(Binding::Definitions(definitions)), out)?
            }
            Term::TryCatch(term, handler) => match (self.run(term, input, scope, out), handler) {
                (Err(Stop::Error), Some(handler)) => self.run(handler, &input.gives(json!("error")), scope, out)?,
                (flow, _) => attempt(flow)?,
            },
            Term::Fold("reduce", source, pattern, parts) if let [start, step] = &parts[..] => {
                self.reduce(variable_name(pattern)?, [source, start, step], input, scope, out)?;
            }
            Term::Str(Some(name), _) | Term::Fold(name, ..) => return Err(unsupported(name)),
            _ => return Err(unsupported("label")),
        }
        Ok(())
    }

    fn descend(&mut self, input: &Item<'a>, out: &mut Output<'a>) -> Flow {
        let mut pending = vec![input.clone()];
        while let Some(item) = pending.pop() {
            attempt(self.trail.children(&item, self.meter).map(|children| pending.extend(children.into_iter().rev())))?;
            out.push(item);
        }
        Ok(())
    }

    fn operate(
        &mut self,
        operator: &BinaryOp<&str>,
        [left, right]: [&Term; 2],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        match operator {
            BinaryOp::Pipe(None) => self.each(left, input, scope, &mut |this, item| this.run(right, &item, scope, out)),
            BinaryOp::Pipe(Some(pattern)) => self.each_value(left, input, scope, &mut |this, value| {
                this.run(right, input, &scope.with(Binding::Variable(variable_name(pattern)?, value)), out)
            }),
            BinaryOp::Comma => self.run(left, input, scope, out).and_then(|()| self.run(right, input, scope, out)),
            BinaryOp::Alt => {
                let before = out.len();
                self.each(left, input, scope, &mut |_, item| {
                    out.extend(item.json.is_truthy().then_some(item));
                    Ok(())
                })?;
                if out.len() == before { self.run(right, input, scope, out) } else { Ok(()) }
            }
            BinaryOp::And | BinaryOp::Or => self.each_value(left, input, scope, &mut |this, first| {
                if first.is_truthy() == matches!(operator, BinaryOp::Or) {
                    return this.give(first.is_truthy().into(), input, out);
                }
                this.each_value(right, input, scope, &mut |this, second| {
                    this.give(second.is_truthy().into(), input, out)
                })
            }),
            BinaryOp::Cmp(operator) => self.each_choice(&[right, left], input, scope, &[], &mut |this, values| {
                compare(*operator, values[1], values[0], this.meter).and_then(|value| this.give(value, input, out))
            }),
            BinaryOp::Math(operator) => self.each_choice(&[right, left], input, scope, &[], &mut |this, values| {
                calculate(*operator, values[1], values[0], this.meter).and_then(|value| this.give(value, input, out))
            }),
            BinaryOp::Assign | BinaryOp::Update => {
                self.assign([left, right], matches!(operator, BinaryOp::Update), input, scope, out)
            }
            _ => Err(unsupported("an assignment with an operator")),
        }
    }

    /// `=` and `|=`. It makes no new fields: the result is not a path, so nothing can be selected in it.
    fn assign(
        &mut self,
        [places, source]: [&Term; 2],
        from_old: bool,
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let (mut whole, mut emptied) = (self.meter.copy(&input.json)?, Vec::new());
        for path in self.paths_in(places, &input.json, scope)? {
            let Some(slot) = json::get_mut(&mut whole, &path) else { continue };
            let from = if from_old { self.meter.copy(slot)?.into() } else { input.json.clone() };
            let mut results = Vec::new();
            self.run(source, &Item::untracked(from), scope, &mut results)?;
            match results.first() {
                Some(new) => *slot = self.meter.copy(&new.json)?,
                None => emptied.push(path),
            }
        }
        json::remove_all(&mut whole, emptied);
        self.give(whole, input, out)
    }

    /// What is between brackets is computed from `input`, not from the value before them.
    fn follow(
        &mut self,
        head: &Term,
        parts: &[(Part<Term>, Opt)],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let mut items = Vec::new();
        let mut ending = self.run(head, input, scope, &mut items);
        let null = Term::Call("null", Vec::new());
        for (part, optional) in parts {
            if let Err(Stop::Refused(_)) = ending {
                return ending;
            }
            let operands = match part {
                Part::Index(key) => vec![key],
                Part::Range(None, None) => Vec::new(),
                Part::Range(start, end) => vec![start.as_ref().unwrap_or(&null), end.as_ref().unwrap_or(&null)],
            };
            let flow = std::mem::take(&mut items).iter().try_for_each(|from| {
                let flow = self.each_choice(&operands, input, scope, &[], &mut |this, values| {
                    match *values {
                        [key] => items.push(this.trail.index(from, key, this.meter)?),
                        [start, end] => items.push(this.trail.slice(from, [start, end], this.meter)?),
                        _ => items.extend(this.trail.children(from, this.meter)?),
                    }
                    Ok(())
                });
                if let Opt::Optional = optional { attempt(flow) } else { flow }
            });
            ending = flow.and(ending);
        }
        out.append(&mut items);
        ending
    }

    fn branch(
        &mut self,
        arms: &[(Term, Term)],
        otherwise: Option<&Term>,
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let Some(((condition, then), rest)) = arms.split_first() else {
            return self.run(otherwise.unwrap_or(&Term::Id), input, scope, out);
        };
        self.each_value(condition, input, scope, &mut |this, value| {
            if value.is_truthy() {
                this.run(then, input, scope, out)
            } else {
                this.branch(rest, otherwise, input, scope, out)
            }
        })
    }

    fn reduce(
        &mut self,
        name: &str,
        [source, start, step]: [&Term; 3],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        self.each_value(start, input, scope, &mut |this, mut state| {
            this.each_value(source, input, scope, &mut |this, value| {
                this.each_value(
                    step,
                    &Item::untracked(state.clone()),
                    &scope.with(Binding::Variable(name, value)),
                    &mut |_, next| {
                        state = next;
                        Ok(())
                    },
                )
            })?;
            out.push(input.gives(state));
            Ok(())
        })
    }

    fn string(
        &mut self,
        parts: &[StrPart<&str, Term>],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let terms: Vec<_> =
            parts.iter().filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }).collect();
        self.each_choice(&terms, input, scope, &[], &mut |this, values| {
            this.meter.spend(parts.len() / 8 + values.iter().copied().map(weight).sum::<usize>())?;
            let mut values = values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            let mut whole = String::new();
            for part in parts {
                match part {
                    StrPart::Str(text) => whole.push_str(text),
                    StrPart::Char(char) => whole.push(*char),
                    StrPart::Term(_) => whole.extend(values.next()),
                }
            }
            this.give(whole.into(), input, out)
        })
    }

    fn array(&mut self, term: Option<&Term>, input: &Item<'a>, scope: &Scope<'_, 'a>, out: &mut Output<'a>) -> Flow {
        let mut items = Vec::new();
        if let Some(term) = term {
            self.each_value(term, input, scope, &mut |this, value| {
                this.meter.copy(&value).map(|item| items.push(item))
            })?;
        }
        self.give(items.into(), input, out)
    }

    fn object(
        &mut self,
        entries: &[(Term, Option<Term>)],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let terms: Vec<_> = entries.iter().flat_map(|(key, value)| [key, value.as_ref().unwrap_or(key)]).collect();
        self.each_choice(&terms, input, scope, &[], &mut |this, values| {
            let mut fields = Map::new();
            for (entry, pair) in entries.iter().zip(values.chunks(2)) {
                let (name, value) = match entry {
                    (Term::Var(name), None) => (&name[1..], pair[1]),
                    (_, None) => (text(pair[0])?, &input.json[text(pair[0])?]),
                    _ => (text(pair[0])?, pair[1]),
                };
                this.meter.spend(name.len() / 32)?;
                fields.insert(name.to_owned(), this.meter.copy(value)?);
            }
            this.give(fields.into(), input, out)
        })
    }

    fn call(
        &mut self,
        name: &str,
        arguments: &[Term],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        let fits = |definition: &Def| definition.name == name && definition.args.len() == arguments.len();
        for found in scope.outwards() {
            match found.binding {
                Binding::Argument(bound, term, origin) if bound == name && arguments.is_empty() => {
                    return self.run(term, input, origin, out);
                }
                Binding::Definitions(all) if let Some(position) = all.iter().rposition(fits) => {
                    let visible = Scope { binding: Binding::Definitions(&all[..=position]), outer: found.outer };
                    return self.enter(&all[position], arguments, input, [scope, &visible], out);
                }
                _ => {}
            }
        }
        self.call_built_in(name, arguments, input, scope, out)
    }

    /// Binds the arguments that remain, and runs the body.
    fn enter(
        &mut self,
        definition: &Def,
        arguments: &[Term],
        input: &Item<'a>,
        [caller, callee]: [&Scope<'_, 'a>; 2],
        out: &mut Output<'a>,
    ) -> Flow {
        let Some((argument, rest)) = arguments.split_first() else {
            return self.run(&definition.body, input, callee, out);
        };
        let name = definition.args[definition.args.len() - arguments.len()];
        let mut bind =
            |this: &mut Self, binding| this.enter(definition, rest, input, [caller, &callee.with(binding)], out);
        if name.starts_with('$') {
            self.each_value(argument, input, caller, &mut |this, value| bind(this, Binding::Variable(name, value)))
        } else {
            self.deeper(&mut |this| bind(this, Binding::Argument(name, argument, caller)))
        }
    }

    fn call_built_in(
        &mut self,
        name: &str,
        arguments: &[Term],
        input: &Item<'a>,
        scope: &Scope<'_, 'a>,
        out: &mut Output<'a>,
    ) -> Flow {
        match (name, arguments) {
            ("empty", []) => Ok(()),
            ("null", []) => self.give(Value::Null, input, out),
            ("true" | "false", []) => self.give((name == "true").into(), input, out),
            ("limit", [count, source]) => self.each_value(count, input, scope, &mut |this, count| {
                let end = out.len().saturating_add(float(&count)? as usize);
                let flow = this.run(source, input, scope, out);
                out.truncate(end);
                // A lazy evaluation would not have come as far as an error after the last one.
                if out.len() == end { attempt(flow) } else { flow }
            }),
            ("path", [term]) => self.paths_in(term, &input.json, scope)?.into_iter().try_for_each(|path| {
                let key = |step| match step {
                    Step::Field(name) => Value::from(name),
                    Step::Index(index) => index.into(),
                };
                self.give(path.into_iter().map(key).collect(), input, out)
            }),
            ("del", [term]) => {
                let mut rest = self.meter.copy(&input.json)?;
                json::remove_all(&mut rest, self.paths_in(term, &input.json, scope)?);
                self.give(rest, input, out)
            }
            _ => self.each_choice(&Vec::from_iter(arguments), input, scope, &[], &mut |this, values| {
                let results = functions::call(name, &input.json, values, this.meter)?;
                out.extend(results.into_iter().map(|value| input.gives(value)));
                Ok(())
            }),
        }
    }
}
