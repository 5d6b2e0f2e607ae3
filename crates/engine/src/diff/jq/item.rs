//! What flows through an expression: values, each with the place that it came from.

use std::ops::Deref;
use std::rc::Rc;

use serde_json::Value;

pub(super) enum Stop {
    /// An error of jq's own, which `try` catches. It has no text, since that could quote the object.
    Error,
    /// A limit or an unsupported feature, as the end of a sentence about the expression.
    Refused(String),
}

pub(super) type Flow<T = ()> = Result<T, Stop>;

pub(super) fn unsupported(what: &str) -> Stop {
    Stop::Refused(format!("uses {what}, which is not supported"))
}

#[derive(Clone)]
pub(super) enum Json<'a> {
    Borrowed(&'a Value),
    Shared(Rc<Value>),
}

impl Json<'_> {
    pub(super) const NULL: Self = Self::Borrowed(&Value::Null);

    pub(super) fn is_truthy(&self) -> bool {
        !matches!(**self, Value::Null | Value::Bool(false))
    }
}

impl Deref for Json<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        match self {
            Self::Borrowed(value) => value,
            Self::Shared(value) => value,
        }
    }
}

impl From<Value> for Json<'_> {
    fn from(value: Value) -> Self {
        Self::Shared(Rc::new(value))
    }
}

/// The numbers are positions in the evaluator's trail.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// Only the value matters, as in a condition.
    Untracked,
    /// A computed value where a path was wanted.
    Stray,
    /// A path at which there is nothing.
    Absent,
    Root,
    At(usize),
}

#[derive(Clone)]
pub(super) struct Item<'a> {
    pub(super) json: Json<'a>,
    pub(super) place: Place,
}

impl<'a> Item<'a> {
    pub(super) fn untracked(json: Json<'a>) -> Self {
        Self { json, place: Place::Untracked }
    }

    /// A value computed from this one. gojq lets it keep the place if it is the very same.
    pub(super) fn gives(&self, json: impl Into<Json<'a>>) -> Self {
        let json = json.into();
        let is_same = || match &*json {
            Value::Array(_) | Value::Object(_) => std::ptr::eq(&*json, &*self.json),
            // Comparing is not metered.
            Value::String(text) if text.len() > 1024 => std::ptr::eq(&*json, &*self.json),
            scalar => *scalar == *self.json,
        };
        let place = if self.place == Place::Untracked || is_same() { self.place } else { Place::Stray };
        Self { json, place }
    }
}
