//! Generators of generators: the list at the top, matrix and merge, and selectors.
//!
//! The message of a failure here begins with the rest of its field's path, or with a colon.

use std::collections::HashMap;

use argosy_model::selector::LabelSelector;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::parameters::{combine, flatten, overlay};
use super::{Run, Stop, all};
use crate::json::read;
use crate::query::fields;
use crate::template::{Fields, Scope};

/// At all levels together. It bounds the memory that a matrix can take.
const MOST_PARAMETERS: usize = 5_000_000;
const MOST_LEVELS: usize = 2;

/// What one generator at the top has made.
pub(super) struct Batch {
    pub(super) place: String,
    pub(super) template: Json,
    pub(super) parameters: Vec<Fields>,
}

fields! {
    struct Matrix {
        generators: Vec<Json>,
    }
}

fields! {
    struct Merge {
        generators: Vec<Json>,
        merge_keys: Vec<String>,
    }
}

fields! {
    struct SelectorFields {
        match_labels: Json,
        match_expressions: Json,
    }
}

type Parameters = Result<Vec<Fields>, Stop>;

impl Run<'_> {
    pub(super) fn top_level(&mut self) -> Result<Vec<Batch>, Stop> {
        let entries = self.spec.generators.as_ref().ok_or("spec.generators is missing")?;
        let batches = all(entries.iter().enumerate().map(|(index, entry)| {
            let place = format!("generators[{index}]");
            let batches = all(kinds(entry).map_err(|stop| stop.within(&place))?.into_iter().map(|(kind, body)| {
                let parameters = self.selected(entry, kind, body, 0)?;
                Ok(Batch { place: place.clone(), template: body["template"].clone(), parameters })
            }));
            batches.map_err(|stop| stop.within(&place))
        }))?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// The generator at `index` of a matrix or merge. `given` fills the templates in its own fields.
    fn child(&mut self, entries: &[Json], index: usize, given: Option<&Fields>, level: usize) -> Parameters {
        let entry = &entries[index];
        let outcome = kinds(entry).and_then(|kinds| match (&kinds[..], given.filter(|given| !given.is_empty())) {
            ([(kind, body)], None) => self.selected(entry, kind, body, level + 1),
            ([(kind, body)], Some(given)) => {
                let body = interpolate(kind, body, &mut self.templates.with(given))?;
                self.selected(entry, kind, &body, level + 1)
            }
            _ => Err(": more than one generator".into()),
        });
        outcome.map_err(|stop| stop.within(format_args!(".generators[{index}]")))
    }

    fn selected(&mut self, entry: &Json, kind: &str, body: &Json, level: usize) -> Parameters {
        let selector = selector(&entry["selector"], ".selector")?;
        let mut parameters = self.generator(kind, body, level).map_err(|stop| stop.within(format_args!(".{kind}")))?;
        parameters.retain(|fields| selector.is_empty() || selector.matches(&flatten(fields)));
        Ok(parameters)
    }

    fn generator(&mut self, kind: &str, body: &Json, level: usize) -> Parameters {
        let mut body = body.as_object().ok_or(": expected a map")?.clone();
        body.remove("template");
        match kind {
            "matrix" | "merge" if level == MOST_LEVELS => Err(": a matrix or merge can be nested only once".into()),
            "matrix" => self.matrix(&read(body.into(), "")?, level),
            "merge" => self.merge(&read(body.into(), "")?, level),
            _ => {
                let parameters = self.leaf(kind, body)?;
                self.count(size(&parameters)).map(|()| parameters)
            }
        }
    }

    fn count(&mut self, more: usize) -> Result<(), Stop> {
        self.made += more;
        if self.made > MOST_PARAMETERS {
            Err(format!(": more than {MOST_PARAMETERS} parameters in all").into())
        } else {
            Ok(())
        }
    }

    fn matrix(&mut self, Matrix { generators }: &Matrix, level: usize) -> Parameters {
        if generators.len() != 2 {
            return Err(format!(": a matrix takes two generators, not {}", generators.len()).into());
        }
        let rows = all(self.child(generators, 0, None, level)?.iter().map(|first| {
            self.count(0)?;
            let seconds = self.child(generators, 1, Some(first), level)?;
            self.count(first.len() * seconds.len() + size(&seconds))?;
            let pair =
                |second| if self.templates.is_go() { Ok(overlay(first, second)) } else { combine(first, second) };
            Ok(seconds.iter().map(pair).collect::<Result<Vec<_>, _>>()?)
        }))?;
        Ok(rows.into_iter().flatten().collect())
    }

    fn merge(&mut self, Merge { generators, merge_keys }: &Merge, level: usize) -> Parameters {
        if generators.len() < 2 || merge_keys.is_empty() {
            return Err(": a merge takes two or more generators, and mergeKeys".into());
        }
        let key = |fields: &Fields| -> Vec<_> {
            let value = |name| fields.get(name).cloned().unwrap_or_default();
            merge_keys.iter().map(|name| (value(name).type_name(), value(name).to_string())).collect()
        };
        let layers = all((0..generators.len()).map(|index| self.child(generators, index, None, level)))?;
        let mut merged = layers[0].clone();
        for (index, layer) in layers.iter().enumerate() {
            let mut by_key = HashMap::new();
            if let Some(repeated) = layer.iter().find(|fields| by_key.insert(key(fields), *fields).is_some()) {
                let values: Vec<_> = key(repeated).into_iter().map(|(_, value)| value).collect();
                return Err(format!(".generators[{index}]: two elements have {values:?} for the mergeKeys").into());
            }
            for base in merged.iter_mut().filter(|_| index > 0) {
                if let Some(overrides) = by_key.get(&key(base)) {
                    *base = overlay(overrides, base);
                }
            }
        }
        Ok(merged)
    }
}

fn size(parameters: &[Fields]) -> usize {
    parameters.iter().map(|fields| 1 + fields.len()).sum()
}

/// The generators in one entry of a list. A CRD drops a misspelt one, which must not pass for one with no result.
fn kinds(entry: &Json) -> Result<Vec<(&str, &Json)>, Stop> {
    let fields = entry.as_object().into_iter().flatten().map(|(kind, body)| (kind.as_str(), body));
    let kinds: Vec<_> = fields.filter(|(kind, body)| *kind != "selector" && !body.is_null()).collect();
    if kinds.is_empty() { Err(": names no known generator".into()) } else { Ok(kinds) }
}

pub(super) fn selector(value: &Json, path: &str) -> Result<LabelSelector, String> {
    if value.is_null() {
        return Ok(LabelSelector::default());
    }
    read::<SelectorFields>(value.clone(), path)?;
    let selector: LabelSelector = read(value.clone(), path)?;
    // A CRD drops a misspelt `values`, which must not pass for a selector that nothing matches.
    for (index, expression) in value["matchExpressions"].as_array().into_iter().flatten().enumerate() {
        let takes_values = matches!(expression["operator"].as_str(), Some("In" | "NotIn"));
        if takes_values != expression["values"].as_array().is_some_and(|values| !values.is_empty()) {
            return Err(format!(
                "{path}.matchExpressions[{index}]: In and NotIn need values, and the others take none"
            ));
        }
    }
    Ok(selector)
}

fn interpolate(kind: &str, body: &Json, scope: &mut Scope) -> Result<Json, String> {
    let mut filled = Map::new();
    for (name, field) in body.as_object().ok_or(": expected a map")? {
        let path = format!(".{kind}.{name}");
        let field = match (name.as_str(), field) {
            ("template", _) => continue,
            // These may also name the generator's own parameters.
            ("values", Json::Object(values)) => {
                let mut values = values.clone();
                for value in values.values_mut() {
                    if let Json::String(text) = value {
                        *text = scope.text_if_complete(text).map_err(|error| format!("{path}: {error}"))?;
                    }
                }
                values.into()
            }
            ("generators", Json::Array(entries)) => {
                let mut entries = entries.clone();
                for (kind, body) in entries.iter_mut().filter_map(Json::as_object_mut).flatten() {
                    *body = interpolate(kind, body, scope).map_err(|fault| format!("{path}[]{fault}"))?;
                }
                entries.into()
            }
            _ => scope.json(field, &path)?,
        };
        filled.insert(name.clone(), field);
    }
    Ok(filled.into())
}
