//! The values that templates see, with the types that they have in Go.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::ZonedDateTime;
use serde_json::Value as Json;

use super::functions::Version;

pub(crate) type Fields = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    /// Go's `int64`, which arithmetic yields.
    Long(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Map(Rc<Map>),
    Time(Rc<ZonedDateTime>),
    Version(Rc<Version>),
}

/// Shared, so that `set` and `merge` change a map for every variable that holds it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Map {
    pub(crate) fields: RefCell<Fields>,
    /// A `map[string]string`, where `index` gives "" for an absent key.
    pub(crate) of_text: bool,
}

impl Map {
    pub(crate) fn get(&self, key: &str) -> Option<Value> {
        self.fields.borrow().get(key).cloned()
    }

    pub(crate) fn snapshot(&self) -> Fields {
        self.fields.borrow().clone()
    }

    /// A map of the same type.
    pub(crate) fn with(&self, fields: Fields) -> Value {
        Value::Map(Rc::new(Self { fields: RefCell::new(fields), of_text: self.of_text }))
    }

    pub(super) fn zero(&self) -> Value {
        if self.of_text { "".into() } else { Value::Nil }
    }
}

impl Value {
    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub(crate) fn text_map<K: Into<String>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        let fields = pairs.into_iter().map(|(key, text)| (key.into(), text.as_ref().into())).collect();
        Self::Map(Rc::new(Map { fields: RefCell::new(fields), of_text: true }))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number) | Self::Long(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.fields.borrow().is_empty(),
            Self::Time(_) | Self::Version(_) => true,
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Long(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(map) if map.of_text => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
        }
    }

    pub(crate) fn deep_copy(&self) -> Self {
        match self {
            Self::List(items) => Self::list(items.iter().map(Self::deep_copy)),
            Self::Map(map) => map.with(deep_copy(&map.fields.borrow())),
            other => other.clone(),
        }
    }
}

pub(crate) fn deep_copy(fields: &Fields) -> Fields {
    fields.iter().map(|(key, value)| (key.clone(), value.deep_copy())).collect()
}

pub(crate) fn fields_of(object: &serde_json::Map<String, Json>) -> Fields {
    object.iter().map(|(key, value)| (key.clone(), value.into())).collect()
}

/// Go reads every JSON number as a float, so that a million prints as `1e+06`.
impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Self::Float(number.as_f64().unwrap_or_default()),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items),
            Json::Object(object) => fields_of(object).into(),
        }
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Map(Rc::new(Map { fields: RefCell::new(fields), of_text: false }))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}
