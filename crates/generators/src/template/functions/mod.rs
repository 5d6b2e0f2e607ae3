//! The functions of Go templates: Go's own, Sprig's, and those that Argo CD adds.

mod dates;
mod encodings;
mod json;
mod lists;
mod logic;
mod maps;
mod names;
mod numbers;
mod paths;
mod patterns;
mod random;
mod text;
mod versions;
mod yaml;

use std::collections::HashMap;
use std::ops::{Deref, RangeInclusive};
use std::rc::Rc;
use std::sync::LazyLock;

pub(super) use dates::format_time;
pub(crate) use names::{normalize, slug};
pub(crate) use paths::{base, directory};
pub(super) use patterns::Patterns;
pub(crate) use patterns::regex;
pub(crate) use versions::Version;

use super::budget::check_text;
use super::machine::Session;
use super::value::{Map, Value};

type Outcome<T = Value> = Result<T, String>;

/// The names, separated by spaces; how many arguments it takes; what it does.
pub(super) struct Function(&'static str, RangeInclusive<usize>, fn(&mut Call) -> Outcome);

const ANY: usize = usize::MAX;

/// These do not look into their arguments and build nothing, so a large argument costs nothing.
const SHALLOW: [&str; 12] =
    ["index", "len", "not", "get", "hasKey", "dig", "default", "empty", "coalesce", "first", "last", "ternary"];

/// A new key or salt at each rendering has no place in an Application.
const REFUSED: &str = "bcrypt htpasswd derivePassword encryptAES decryptAES genPrivateKey buildCustomCert genCA \
    genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey";

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let groups = [
        dates::FUNCTIONS,
        encodings::FUNCTIONS,
        json::FUNCTIONS,
        lists::FUNCTIONS,
        logic::FUNCTIONS,
        maps::FUNCTIONS,
        names::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        patterns::FUNCTIONS,
        random::FUNCTIONS,
        text::FUNCTIONS,
        versions::FUNCTIONS,
        yaml::FUNCTIONS,
    ];
    groups.into_iter().flatten().flat_map(|function| function.0.split(' ').map(move |name| (name, function))).collect()
});

pub(super) fn find(name: &str) -> Outcome<&'static Function> {
    BY_NAME.get(name).copied().ok_or_else(|| match REFUSED.split(' ').any(|refused| refused == name) {
        true => format!("Argosy does not support the function {name:?}"),
        false => format!("function {name:?} not defined"),
    })
}

#[cfg(test)]
pub(super) fn names() -> std::collections::BTreeSet<&'static str> {
    BY_NAME.keys().copied().collect()
}

pub(super) fn method(receiver: &Value, name: &str, arguments: &[Value]) -> Outcome {
    let found = match receiver {
        Value::Time(time) => dates::method(time, name, arguments),
        Value::Version(version) => versions::method(version, name, arguments),
        _ => None,
    };
    found.ok_or_else(|| format!("a {} has no method {name} that takes these arguments", receiver.type_name()))
}

impl Function {
    pub(super) fn call(&self, arguments: &[Value], session: &mut Session) -> Outcome {
        let Self(names, arity, run) = self;
        if !arity.contains(&arguments.len()) {
            return Err(format!("wrong number of arguments: {}", arguments.len()));
        }
        session.budget.step()?;
        if names.split(' ').any(|name| SHALLOW.contains(&name)) {
            return run(&mut Call { arguments, session });
        }
        // `set` in a loop must not pay for the whole map each time.
        let skipped = usize::from(*names == "set");
        arguments.iter().skip(skipped).try_for_each(|argument| session.budget.weigh(argument))?;
        let result = run(&mut Call { arguments, session })?;
        check_text(result.as_text().map_or(0, str::len))?;
        if skipped == 0 {
            session.budget.weigh(&result)?;
        }
        Ok(result)
    }
}

/// The arguments of one call. Their number has been checked.
pub(super) struct Call<'a, 's> {
    arguments: &'a [Value],
    session: &'a mut Session<'s>,
}

impl Deref for Call<'_, '_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.arguments
    }
}

impl<'a> Call<'a, '_> {
    fn wrong(&self, index: usize, expected: &str) -> String {
        format!("argument {} is of type {}, not {expected}", index + 1, self[index].type_name())
    }

    fn text(&self, index: usize) -> Outcome<&'a str> {
        self.arguments[index].as_text().ok_or_else(|| self.wrong(index, "string"))
    }

    fn int(&self, index: usize) -> Outcome<i64> {
        if let Value::Int(number) = self[index] { Ok(number) } else { Err(self.wrong(index, "int")) }
    }

    fn count(&self, index: usize) -> Outcome<usize> {
        self.int(index)?.try_into().map_err(|_| format!("argument {} is negative", index + 1))
    }

    fn bool(&self, index: usize) -> Outcome<bool> {
        if let Value::Bool(value) = self[index] { Ok(value) } else { Err(self.wrong(index, "bool")) }
    }

    fn list(&self, index: usize) -> Outcome<&'a [Value]> {
        if let Value::List(items) = &self.arguments[index] { Ok(items) } else { Err(self.wrong(index, "list")) }
    }

    /// Nil is an empty map.
    fn map(&self, index: usize) -> Outcome<Rc<Map>> {
        match &self[index] {
            Value::Map(map) => Ok(map.clone()),
            Value::Nil => Ok(Rc::default()),
            _ => Err(self.wrong(index, "map")),
        }
    }

    fn will_change(&mut self, map: &Rc<Map>) {
        self.session.changed_maps.push(map.clone());
    }
}
