//! `knownTypeFields`: amounts and durations in a custom resource, which its controller may spell another way.

use argosy_model::duration;
use argosy_model::settings::KnownTypeField;
use serde_json::Value;

use super::ignore::Places;
use super::quantity;
use crate::fields::{items, text};
use crate::json::{Path, Step, counterpart, fields};

/// The fields of Kubernetes' core types that hold a quantity, or a map of them.
const AMOUNTS: [&str; 7] = ["limits", "requests", "hard", "capacity", "overhead", "sizeLimit", "divisor"];

#[derive(Clone, Copy)]
enum Meaning {
    Amount,
    Duration,
    Structure,
}

/// Adds the places at which both objects mean the same. Equal texts count too: a dry-run's answer has those.
pub(super) fn add_equivalent(places: &mut Places, known: &[KnownTypeField], wanted: &Value, live: &Value) {
    for field in known {
        let meaning = match field.type_name.as_str() {
            "core/Quantity" | "core/v1/ResourceList" => Meaning::Amount,
            "meta/v1/Duration" => Meaning::Duration,
            _ => Meaning::Structure,
        };
        let route: Vec<_> = field.field.split('.').collect();
        Walk { places, at: Default::default() }.visit(wanted, live, &route, meaning);
    }
}

struct Walk<'a> {
    places: &'a mut Places,
    at: (Path, Path),
}

impl Walk<'_> {
    /// `route` is what is left of the way to the field. It passes through lists without naming them.
    fn visit(&mut self, wanted: &Value, live: &Value, route: &[&str], meaning: Meaning) {
        for (index, item) in items(wanted).iter().enumerate() {
            if let Some(other) = counterpart(items(wanted), index, items(live)) {
                self.below([index, other].map(Step::Index), |walk| walk.visit(item, &live[other], route, meaning));
            }
        }
        for (name, value) in fields(wanted) {
            let (route, meaning) = match route {
                [next, rest @ ..] if next == name => (rest, meaning),
                [_, ..] => continue,
                [] if AMOUNTS.contains(&name.as_str()) => (route, Meaning::Amount),
                [] => (route, meaning),
            };
            let steps = [name.clone(), name.clone()].map(Step::Field);
            self.below(steps, |walk| walk.visit(value, &live[name], route, meaning));
        }
        let length = |value| duration::parse(text(value)).ok();
        let is_same = match meaning {
            Meaning::Amount => quantity::same(wanted, live),
            Meaning::Duration => length(wanted).is_some_and(|wanted| Some(wanted) == length(live)),
            Meaning::Structure => false,
        };
        if is_same && route.is_empty() {
            self.places.wanted.push(self.at.0.clone());
            self.places.live.push(self.at.1.clone());
        }
    }

    fn below(&mut self, [in_wanted, in_live]: [Step; 2], visit: impl FnOnce(&mut Self)) {
        self.at.0.push(in_wanted);
        self.at.1.push(in_live);
        visit(self);
        self.at.0.pop();
        self.at.1.pop();
    }
}
