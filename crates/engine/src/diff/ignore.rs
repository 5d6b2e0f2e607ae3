//! `ignoreDifferences`: the parts of an object that are not compared.

use std::sync::Arc;

use argosy_model::application::{IgnoreDifference, Spec};
use argosy_model::glob;
use argosy_model::resource::ResourceKey;
use argosy_model::settings::{KnownTypeField, Settings};
use serde_json::Value;

use super::jq;
use super::owners::{Owners, entries};
use crate::digest::Digest;
use crate::fields::text;
use crate::json::{self, Path, Step, counterpart, fields};

/// Removes what the JSON pointers and jq paths select. An error is a jq path that is invalid or passes a limit.
pub fn remove_selected(value: &mut Value, pointers: &[String], jq_paths: &[String]) -> Result<(), String> {
    let mut paths = jq::select(jq_paths, value)?;
    paths.extend(pointers.iter().filter_map(|pointer| follow(value, pointer)));
    json::remove_all(value, paths);
    Ok(())
}

/// The rules of an application and of the settings.
pub(crate) struct IgnoreRules {
    rules: Vec<Arc<IgnoreDifference>>,
    pub(crate) digest: Digest,
}

impl IgnoreRules {
    pub(crate) fn new(spec: &Spec, settings: &Settings) -> Result<Self, String> {
        let all: Vec<_> = spec.ignore_differences.iter().chain(settings.customizations.ignore_rules()).collect();
        // A bad path in the settings is reported only where it applies, so that it does not stop every application.
        for expression in spec.ignore_differences.iter().flat_map(|rule| &rule.jq_path_expressions) {
            jq::check(expression).map_err(|cause| format!("ignoreDifferences: {cause}"))?;
        }
        let digest = Digest::of([format!("{all:?}").as_bytes()]);
        Ok(Self { rules: all.into_iter().cloned().map(Arc::new).collect(), digest })
    }

    pub(crate) fn select(&self, key: &ResourceKey, settings: &Settings) -> Ignored {
        let applies = |rule: &&Arc<IgnoreDifference>| {
            glob::matches(&rule.group, &key.group)
                && glob::matches(&rule.kind, &key.kind)
                && (rule.name.is_empty() || rule.name == key.name)
                && (rule.namespace.is_empty() || rule.namespace == key.namespace)
        };
        Ignored {
            rules: self.rules.iter().filter(applies).cloned().collect(),
            known_types: settings.customizations.known_type_fields(&key.group, &key.kind).to_vec(),
        }
    }
}

/// The rules that apply to one object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignored {
    rules: Vec<Arc<IgnoreDifference>>,
    pub(crate) known_types: Vec<KnownTypeField>,
}

/// Where the ignored parts are in a manifest and in its live object.
pub(super) struct Places {
    pub(super) wanted: Vec<Path>,
    pub(super) live: Vec<Path>,
}

impl Ignored {
    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub(super) fn find(&self, wanted: &Value, live: &Value) -> Result<Places, String> {
        let expressions = || self.rules.iter().flat_map(|rule| &rule.jq_path_expressions);
        let mut places = Places { wanted: jq::select(expressions(), wanted)?, live: jq::select(expressions(), live)? };
        for rule in &self.rules {
            for pointer in &rule.json_pointers {
                places.wanted.extend(follow(wanted, pointer));
                places.live.extend(follow(live, pointer));
            }
            let trusted =
                |entry: &&Value| rule.managed_fields_managers.iter().any(|name| name == text(&entry["manager"]));
            let owners = Owners::of(entries(live).iter().filter(trusted));
            if !owners.is_empty() {
                places.add_owned(wanted, live, &owners, (&[], &[]));
            }
        }
        Ok(places)
    }

    /// Gives the ignored parts their live values, so that an apply leaves them as they are.
    pub(crate) fn keep_live(&self, wanted: &mut Value, live: &Value) -> Result<(), String> {
        let mut places = self.find(wanted, live)?;
        json::remove_all(wanted, places.wanted);
        places.live.sort_unstable();
        places.live.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in &places.live {
            graft(wanted, live, path);
        }
        Ok(())
    }
}

impl Places {
    /// Adds the values that both objects have and that `owners` own.
    fn add_owned(&mut self, wanted: &Value, live: &Value, owners: &Owners, at: (&[Step], &[Step])) {
        let below = |wanted: Step, live: Step| ([at.0, &[wanted]].concat(), [at.1, &[live]].concat());
        match (wanted, live) {
            (Value::Array(wanted), Value::Array(live)) if let Some(list) = owners.list() => {
                for (index, item) in live.iter().enumerate() {
                    let identity = list.identity(item);
                    let Some(position) = wanted.iter().position(|each| list.identity(each) == identity) else {
                        continue;
                    };
                    let at = below(Step::Index(position), Step::Index(index));
                    let not_key = |name: &str| !list.is_key(name);
                    self.add_fields(&wanted[position], item, &list.owners(item), (&at.0, &at.1), not_key);
                }
            }
            _ if owners.merge_fields() => self.add_fields(wanted, live, owners, at, |_| true),
            _ => {
                self.wanted.push(at.0.to_vec());
                self.live.push(at.1.to_vec());
            }
        }
    }

    fn add_fields(
        &mut self,
        wanted: &Value,
        live: &Value,
        owners: &Owners,
        at: (&[Step], &[Step]),
        counts: impl Fn(&str) -> bool,
    ) {
        for (name, wanted) in fields(wanted).filter(|(name, _)| counts(name)) {
            let owners = owners.field(name);
            if let Some(live) = live.get(name).filter(|_| !owners.is_empty()) {
                let step = [Step::Field(name.clone())];
                self.add_owned(wanted, live, &owners, (&[at.0, &step].concat(), &[at.1, &step].concat()));
            }
        }
    }
}

fn follow(mut value: &Value, pointer: &str) -> Option<Path> {
    let step = |token: &str| {
        let step = match value {
            Value::Array(_) => Step::Index(token.parse().ok()?),
            _ => Step::Field(token.replace("~1", "/").replace("~0", "~")),
        };
        value = json::get(value, std::slice::from_ref(&step))?;
        Some(step)
    };
    pointer.strip_prefix('/')?.split('/').map(step).collect()
}

/// Copies `live` at `path` into `wanted`, if that has the place for it.
fn graft(wanted: &mut Value, live: &Value, path: &[Step]) -> Option<()> {
    match (wanted, path) {
        (Value::Object(wanted), [Step::Field(name)]) => drop(wanted.insert(name.clone(), live.get(name)?.clone())),
        (Value::Array(wanted), [Step::Index(index)]) => {
            let item = live.get(index)?.clone();
            match wanted.iter().position(|each| each.get("name").is_some_and(|name| *name == item["name"])) {
                Some(position) => wanted[position] = item,
                None => wanted.insert(wanted.len().min(*index), item),
            }
        }
        (wanted, [Step::Field(name), rest @ ..]) => graft(wanted.get_mut(name)?, live.get(name)?, rest)?,
        (Value::Array(wanted), [Step::Index(index), rest @ ..]) => {
            let position = counterpart(live.as_array()?, *index, wanted)?;
            graft(&mut wanted[position], live.get(index)?, rest)?;
        }
        _ => {}
    }
    Some(())
}
