//! Reads the ConfigMaps key by key, and remembers each key's last good value.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Settings;
use crate::empty::drop_nulls;
use crate::scalar::parse_bool;

pub(super) const ARGOCD: &str = "argocd-cm";
pub(super) const CMD_PARAMS: &str = "argocd-cmd-params-cm";
pub(super) const ARGOSY: &str = "argosy-cm";

/// The names of the ConfigMaps that hold settings.
pub const CONFIG_MAPS: [&str; 3] = [ARGOCD, CMD_PARAMS, ARGOSY];

/// The `data` of each of [`CONFIG_MAPS`] that exists, by name.
pub type ConfigMaps = BTreeMap<String, BTreeMap<String, String>>;

type Key = (&'static str, String);

#[derive(Debug, Default)]
struct Memory {
    good: BTreeMap<Key, String>,
    /// Keys that were bad ever since the start. Any other key missing from `good` was last absent.
    never_good: BTreeSet<Key>,
}

/// Turns successive states of the ConfigMaps into settings.
#[derive(Debug, Default)]
pub struct SettingsReader {
    memory: Option<Memory>,
    problems: Vec<String>,
}

impl SettingsReader {
    pub fn read(&mut self, maps: &ConfigMaps) -> Settings {
        let before = self.memory.take();
        let mut pass = Pass { maps, before, after: Memory::default(), problems: Vec::new(), blocking: None };
        let settings = Settings::read(&mut pass);
        (self.memory, self.problems) = (Some(pass.after), pass.problems);
        Settings { blocking_error: pass.blocking, ..settings }
    }

    /// The bad values of the latest read.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

pub(super) struct Pass<'a> {
    maps: &'a ConfigMaps,
    before: Option<Memory>,
    after: Memory,
    problems: Vec<String>,
    blocking: Option<String>,
}

impl<'a> Pass<'a> {
    pub(super) fn keys(&self, map: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.maps.get(map).into_iter().flatten().map(|(key, _)| key.as_str())
    }

    /// The text of a key that cannot be wrong.
    pub(super) fn text(&self, map: &str, key: &str) -> Option<&'a str> {
        Some(self.maps.get(map)?.get(key)?)
    }

    /// A setting whose default is harmless. `None` asks for the default.
    pub(super) fn value<T>(&mut self, map: &'static str, key: &str, parse: impl Parser<T>) -> Option<T> {
        self.last_good(map, key, parse).unwrap_or(None)
    }

    /// A setting that protects something: syncs stop while it has never had a good value.
    pub(super) fn guard<T>(&mut self, map: &'static str, key: &str, parse: impl Parser<T>) -> Option<T> {
        self.guard_or(map, key, parse, None)
    }

    /// As [`Self::guard`], with the value that holds while syncs are stopped.
    pub(super) fn guard_or<T>(
        &mut self,
        map: &'static str,
        key: &str,
        parse: impl Parser<T>,
        cautious: Option<T>,
    ) -> Option<T> {
        self.last_good(map, key, parse).unwrap_or_else(|problem| {
            self.blocking.get_or_insert(problem);
            cautious
        })
    }

    fn last_good<T>(&mut self, map: &'static str, name: &str, parse: impl Parser<T>) -> Result<Option<T>, String> {
        let Some(text) = self.text(map, name).filter(|text| !text.trim().is_empty()) else { return Ok(None) };
        let key = (map, name.to_owned());
        let problem = match parse(text) {
            Ok(value) => {
                self.after.good.insert(key, text.to_owned());
                return Ok(Some(value));
            }
            Err(cause) => format!("{name} in the ConfigMap {map} is not valid: {cause}"),
        };
        self.problems.push(problem.clone());
        let Some(before) = self.before.as_ref().filter(|before| !before.never_good.contains(&key)) else {
            self.after.never_good.insert(key);
            return Err(problem);
        };
        let Some(text) = before.good.get(&key) else { return Ok(None) };
        self.after.good.insert(key, text.clone());
        parse(text).map(Some)
    }
}

pub(super) trait Parser<T>: Fn(&str) -> Result<T, String> {}
impl<T, F: Fn(&str) -> Result<T, String>> Parser<T> for F {}

pub(super) fn boolean(text: &str) -> Result<bool, String> {
    parse_bool(unquoted(text)).ok_or_else(|| format!("{text:?} is neither true nor false"))
}

pub(super) fn number(text: &str) -> Result<u32, String> {
    yaml(unquoted(text))
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    crate::duration::parse(unquoted(text)).map_err(|error| error.to_string())
}

/// A scalar in a YAML block keeps its quotes and its line end.
pub(super) fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

pub(super) fn yaml<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    yaml_in_any_case(text, &[])
}

/// Argo CD finds `fields` in whatever case they are written, so a rule spelt `jsonpointers` is in force there.
pub(super) fn yaml_in_any_case<T: DeserializeOwned + Default>(text: &str, fields: &[&str]) -> Result<T, String> {
    let mut value: Value = crate::yaml::parse(text).map_err(|error| error.to_string())?;
    if value.is_null() {
        return Ok(T::default());
    }
    drop_nulls(&mut value);
    respell(&mut value, fields);
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

fn respell(value: &mut Value, fields: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, fields)),
        Value::Object(object) => {
            let proper =
                |name: String| fields.iter().find(|f| f.eq_ignore_ascii_case(&name)).map_or(name, |f| (*f).into());
            *object = std::mem::take(object).into_iter().map(|(name, value)| (proper(name), value)).collect();
        }
        _ => {}
    }
}
