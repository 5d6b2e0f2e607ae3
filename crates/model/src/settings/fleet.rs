//! The values of `argosy-cm`. Unlike Argo CD's, they refuse fields that they do not know.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::reader::{duration, unquoted, yaml};
use crate::glob::{self, Glob};
use crate::scalar::Text;

/// How many watches may be open on one destination cluster, summed over shards.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WatchLimits {
    pub per_cluster: u32,
    pub per_group: u32,
    /// Limits that replace `per_group`, by the group's name or a glob.
    pub groups: BTreeMap<String, u32>,
    /// How often kinds that have no watch are listed.
    #[serde(deserialize_with = "positive_duration")]
    pub poll_interval: Duration,
}

impl Default for WatchLimits {
    fn default() -> Self {
        Self { per_cluster: 200, per_group: 50, groups: BTreeMap::new(), poll_interval: Duration::from_secs(30) }
    }
}

impl WatchLimits {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let limits: Self = yaml(text)?;
        for pattern in limits.groups.keys() {
            Glob::new(pattern).map_err(|error| error.to_string())?;
        }
        Ok(limits)
    }

    /// The limit given for this group by name, or else the lowest of the globs that match, or else `per_group`.
    pub fn limit_for(&self, group: &str) -> u32 {
        let by_name = self.groups.get(group).or_else(|| self.groups.get("core").filter(|_| group.is_empty()));
        let by_glob = || self.groups.iter().filter(|(glob, _)| glob::matches(glob, group)).map(|(_, n)| n).min();
        *by_name.or_else(by_glob).unwrap_or(&self.per_group)
    }
}

fn positive_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match duration(&Text::deserialize(deserializer)?.0).map_err(de::Error::custom)? {
        Duration::ZERO => Err(de::Error::custom("must be more than zero")),
        interval => Ok(interval),
    }
}

/// An ApplicationSet holds its deletions when they reach both figures.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
pub struct DeletionBrake {
    pub minimum: u32,
    pub percent: u32,
}

impl Default for DeletionBrake {
    fn default() -> Self {
        Self { minimum: 10, percent: 50 }
    }
}

/// The clusters that Argosy acts for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClusterScope {
    #[default]
    All,
    /// Only those that Argo CD is told to skip and that are marked as Argosy's.
    Claimed,
}

impl ClusterScope {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        match unquoted(text) {
            "all" => Ok(Self::All),
            "claimed" => Ok(Self::Claimed),
            other => Err(format!("{other:?} is neither all nor claimed")),
        }
    }
}
