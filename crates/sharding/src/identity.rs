//! Who is who: shards, and the processes that hold their Leases.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A shard's name, exactly as given. It outlives restarts, and any text will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ShardId(Arc<str>);

impl ShardId {
    pub fn new(id: &str) -> Self {
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A valid object name: what can be kept of the id for people to read, and a digest that keeps ids apart.
    pub(crate) fn lease_name(&self) -> String {
        let words: Vec<_> =
            self.0.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut name = format!("argosy-shard-{}", words.join("-").to_ascii_lowercase());
        name.truncate(80);
        format!("{}-{:016x}", name.trim_end_matches('-'), digest(&[&self.0]))
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One unbroken tenure of a Lease. A process that loses its Lease comes back as another incarnation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub id: ShardId,
    pub incarnation: u64,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:016x}", self.id, self.incarnation)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a holder is an id, a slash and a hexadecimal incarnation")]
pub struct NotAHolder;

impl FromStr for Holder {
    type Err = NotAHolder;

    fn from_str(text: &str) -> Result<Self, NotAHolder> {
        let (id, incarnation) = text.rsplit_once('/').ok_or(NotAHolder)?;
        Ok(Self { id: ShardId::new(id), incarnation: u64::from_str_radix(incarnation, 16).map_err(|_| NotAHolder)? })
    }
}

/// A hash that is the same in every build, since stored assignments depend on it.
pub(crate) fn digest(parts: &[&str]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(part.as_bytes()).update(&[0]);
    }
    let mut bytes = [0; 8];
    hasher.finalize_xof().fill(&mut bytes);
    u64::from_be_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_id_has_a_valid_lease_name_of_its_own_and_survives_as_a_holder() {
        let long = "x".repeat(400);
        let ids = ["shard-0", "Shard-0", "shard_0", "shard/0", "shard.0.", "", "-", "ша́рд", "a b\n", &long, &long[1..]];
        let mut names = BTreeSet::new();
        for id in ids.map(ShardId::new) {
            let name = id.lease_name();
            assert!(name.len() <= 253 && !name.contains("--"), "{name}");
            assert!(name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-'), "{name}");
            assert!(names.insert(name));
            let holder = Holder { id, incarnation: 7 };
            assert_eq!(holder.to_string().parse::<Holder>().unwrap(), holder);
        }
    }
}
