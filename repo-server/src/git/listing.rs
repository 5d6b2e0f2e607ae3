//! A repository's refs, and what a `targetRevision` means among them.

use std::collections::HashMap;
use std::sync::LazyLock;

use gix::ObjectId;
use gix::hash::Prefix;
use regex::Regex;

use crate::failure::{Failure, Result};

/// Commits by full ref name.
pub(super) struct Listing(HashMap<Box<str>, ObjectId>);

#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Commit(ObjectId),
    Abbreviation(Prefix),
}

impl Listing {
    /// Reads the output of `git ls-remote`, where an annotated tag is followed by its commit, as `NAME^{}`.
    pub(super) fn parse(output: &[u8]) -> Result<Self> {
        let mut refs = HashMap::new();
        for (id, name) in String::from_utf8_lossy(output).lines().filter_map(|line| line.split_once('\t')) {
            let id = commit_id(id).ok_or_else(|| Failure::unsupported("a repository with SHA-256 object ids"))?;
            refs.insert(name.trim_end_matches("^{}").into(), id);
        }
        Ok(Self(refs))
    }

    pub(super) fn find(&self, revision: &str, tag_prefix: &str) -> Result<Found> {
        let revision = match revision {
            "" => "HEAD",
            version if is_version(version) => &format!("{tag_prefix}{version}"),
            other => other,
        };
        let named = ["", "refs/heads/", "refs/tags/", "refs/", "refs/remotes/"]
            .iter()
            .find_map(|prefix| self.0.get(format!("{prefix}{revision}").as_str()));
        if let Some(commit) = named {
            return Ok(Found::Commit(*commit));
        }
        match Prefix::from_hex(revision) {
            Ok(prefix) if revision.len() >= 7 => Ok(Found::Abbreviation(prefix)),
            _ if is_range(revision) => Err(Failure::unsupported(format_args!("the version range {revision:?}"))),
            _ => Err(unknown(revision)),
        }
    }
}

pub(super) fn commit_id(revision: &str) -> Option<ObjectId> {
    ObjectId::from_hex(revision.as_bytes()).ok()
}

pub(super) fn unknown(revision: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("unable to resolve '{revision}' to a commit: no such branch, tag or commit"))
}

/// One version, which may leave out its minor and patch numbers.
fn is_version(revision: &str) -> bool {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^v?\d+(\.\d+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$").expect("the pattern is valid")
    });
    VERSION.is_match(revision)
}

fn is_range(revision: &str) -> bool {
    revision.starts_with(['^', '~', '<', '>', '=', '!'])
        || revision.contains(['*', '|', ' '])
        || revision.ends_with(".x")
        || revision.ends_with(".X")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_prefix_applies_to_versions_only() {
        let names = ["refs/tags/v1.2", "refs/tags/shop/v1.2", "refs/heads/main"];
        let id = |n: usize| n.to_string().repeat(40);
        let output: String = names.iter().enumerate().map(|(n, name)| format!("{}\t{name}\n", id(n))).collect();
        let listing = Listing::parse(output.as_bytes()).unwrap();
        for (revision, prefix, expected) in
            [("v1.2", "", Some(0)), ("v1.2", "shop/", Some(1)), ("v1.2", "other/", None), ("main", "shop/", Some(2))]
        {
            let expected = expected.and_then(|n| commit_id(&id(n))).map(Found::Commit);
            assert_eq!(listing.find(revision, prefix).ok(), expected, "{prefix}{revision}");
        }
    }
}
