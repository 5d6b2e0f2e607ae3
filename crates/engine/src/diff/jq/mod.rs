//! jq path expressions, as `del(…)` reads them in Argo CD's gojq.
//!
//! jaq parses them. They are evaluated here, because jaq's evaluator cannot be bounded in time, memory or stack.

mod eval;
mod functions;
mod item;
mod meter;
mod regexes;
mod syntax;
#[cfg(test)]
mod tests;
mod trail;

use eval::Evaluator;
use item::Stop;
use meter::Meter;
use serde_json::Value;

use crate::json::Path;
use crate::problem::clipped;

pub(super) fn check(expression: &str) -> Result<(), String> {
    syntax::parse(expression).map(drop).map_err(|cause| refusal(expression, &cause))
}

/// The places in `object` that the expressions select. All of them share one allowance of work.
/// As in Argo CD, one that meets a jq error, or that gives anything but paths, selects nothing.
pub(super) fn select<'e>(
    expressions: impl IntoIterator<Item = &'e String>,
    object: &Value,
) -> Result<Vec<Path>, String> {
    let mut meter = Meter::new(object);
    let mut paths = Vec::new();
    for expression in expressions {
        let mut run = || {
            meter.spend(expression.len())?;
            let term = syntax::parse(expression).map_err(Stop::Refused)?;
            Evaluator::new(&mut meter).paths(&term, object)
        };
        match run() {
            Ok(found) => paths.extend(found),
            Err(Stop::Error) => {}
            Err(Stop::Refused(cause)) => return Err(refusal(expression, &cause)),
        }
    }
    Ok(paths)
}

fn refusal(expression: &str, cause: &str) -> String {
    format!("the jq path `{}` {cause}", clipped(expression, 120))
}
