//! Comparisons, defaults and types.

use std::cmp::Ordering;

use super::{ANY, Call, Function, Outcome, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("eq", 2..=ANY, |a| {
        let found = a[1..].iter().map(|other| equal(&a[0], other)).find(|outcome| *outcome != Ok(false));
        Ok(found.transpose()?.is_some().into())
    }),
    Function("ne", 2..=2, |a| Ok((!equal(&a[0], &a[1])?).into())),
    Function("lt", 2..=2, |a| Ok(order(a)?.is_lt().into())),
    Function("le", 2..=2, |a| Ok(order(a)?.is_le().into())),
    Function("gt", 2..=2, |a| Ok(order(a)?.is_gt().into())),
    Function("ge", 2..=2, |a| Ok(order(a)?.is_ge().into())),
    Function("not empty", 1..=1, |a| Ok((!a[0].is_true()).into())),
    Function("default", 1..=ANY, |a| Ok(a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())),
    Function("coalesce", 0..=ANY, |a| Ok(a.iter().find(|value| value.is_true()).cloned().unwrap_or_default())),
    Function("all", 0..=ANY, |a| Ok(a.iter().all(Value::is_true).into())),
    Function("any", 0..=ANY, |a| Ok(a.iter().any(Value::is_true).into())),
    Function("ternary", 3..=3, |a| Ok(a[usize::from(!a.bool(2)?)].clone())),
    Function("fail", 1..=1, |a| Err(a.text(0)?.to_owned())),
    Function("deepEqual", 2..=2, |a| Ok((a[0] == a[1]).into())),
    Function("deepCopy mustDeepCopy", 1..=1, |a| match &a[0] {
        Value::Nil => Err("cannot copy nil".to_owned()),
        value => Ok(value.deep_copy()),
    }),
    Function("typeOf", 1..=1, |a| Ok(a[0].type_name().into())),
    Function("typeIs", 2..=2, |a| Ok((a.text(0)? == a[1].type_name()).into())),
    Function("typeIsLike", 2..=2, |a| Ok((a.text(0)? == a[1].type_name().trim_start_matches('*')).into())),
    Function("kindOf", 1..=1, |a| Ok(kind(&a[0]).into())),
    Function("kindIs", 2..=2, |a| Ok((a.text(0)? == kind(&a[1])).into())),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
        Value::Time(_) => "struct",
        Value::Version(_) => "ptr",
        scalar => scalar.type_name(),
    }
}

fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    match (left, right) {
        (Value::Nil, _) | (_, Value::Nil) | (Value::Bool(_), Value::Bool(_)) => Ok(left == right),
        _ => Ok(compare(left, right)?.is_eq()),
    }
}

fn order(call: &Call) -> Outcome<Ordering> {
    compare(&call[0], &call[1])
}

fn compare(left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = match (left, right) {
        (Value::Int(left) | Value::Long(left), Value::Int(right) | Value::Long(right)) => Some(left.cmp(right)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => None,
    };
    order.ok_or_else(|| format!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name()))
}
