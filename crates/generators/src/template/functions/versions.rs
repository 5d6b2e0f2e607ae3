//! Semantic versions.

use std::fmt;
use std::rc::Rc;

use argosy_model::versions::{self, Range};

use super::{Function, Outcome, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("semver", 1..=1, |a| Ok(Value::Version(Rc::new(parse(a.text(0)?)?)))),
    Function("semverCompare", 2..=2, |a| {
        let range = a.text(0)?;
        let range = Range::constraint(range).ok_or_else(|| format!("{range:?} is not a version range"))?;
        Ok(range.contains(&parse(a.text(1)?)?.precedence).into())
    }),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Version {
    precedence: semver::Version,
    original: String,
}

fn parse(text: &str) -> Outcome<Version> {
    let precedence = versions::version(text).ok_or_else(|| format!("{text:?} is not a version"))?;
    Ok(Version { precedence, original: text.to_owned() })
}

impl Version {
    fn metadata(&self) -> &str {
        self.original.split_once('+').map_or("", |(_, metadata)| metadata)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.precedence, if self.metadata().is_empty() { "" } else { "+" }, self.metadata())
    }
}

pub(super) fn method(version: &Version, name: &str, arguments: &[Value]) -> Option<Value> {
    let this = &version.precedence;
    Some(match (name, arguments) {
        ("Major", []) => Value::Long(this.major.try_into().ok()?),
        ("Minor", []) => Value::Long(this.minor.try_into().ok()?),
        ("Patch", []) => Value::Long(this.patch.try_into().ok()?),
        ("Prerelease", []) => this.pre.as_str().into(),
        ("Metadata", []) => version.metadata().into(),
        ("Original", []) => version.original.as_str().into(),
        ("String", []) => version.to_string().into(),
        ("Compare", [Value::Version(other)]) => Value::Int(this.cmp(&other.precedence) as i64),
        ("LessThan", [Value::Version(other)]) => (*this < other.precedence).into(),
        ("GreaterThan", [Value::Version(other)]) => (*this > other.precedence).into(),
        ("Equal", [Value::Version(other)]) => (*this == other.precedence).into(),
        _ => return None,
    })
}
