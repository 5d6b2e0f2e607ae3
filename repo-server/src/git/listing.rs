//! A repository's refs, and what a `targetRevision` means among them.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::hash::Prefix;

use crate::failure::{Failure, Result};
use crate::versions::{self, Range};

pub(super) struct Listing {
    /// Commits by full ref name.
    refs: BTreeMap<Box<str>, ObjectId>,
    pub(super) default_branch: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Commit(ObjectId),
    Abbreviation(Prefix),
}

impl Listing {
    /// Reads the output of `git ls-remote --symref`, where an annotated tag is followed by its commit, as `NAME^{}`.
    pub(super) fn parse(output: &[u8]) -> Result<Self> {
        let (mut refs, mut default_branch) = (BTreeMap::new(), None);
        for (id, name) in String::from_utf8_lossy(output).lines().filter_map(|line| line.split_once('\t')) {
            if let Some(target) = id.strip_prefix("ref: ") {
                if name == "HEAD" {
                    default_branch = target.strip_prefix("refs/heads/").map(str::to_owned);
                }
                continue;
            }
            let id = commit_id(id).ok_or_else(|| Failure::unsupported("a repository with SHA-256 object ids"))?;
            refs.insert(name.trim_end_matches("^{}").into(), id);
        }
        Ok(Self { refs, default_branch })
    }

    pub(super) fn find(&self, revision: &str, tag_prefix: &str) -> Result<Found> {
        let range = Range::parse(revision);
        if let Some(commit) = range.as_ref().and_then(|range| self.highest_tag(range, tag_prefix)) {
            return Ok(Found::Commit(commit));
        }
        // A range that no tag meets may be the name of a branch, such as `1.x`.
        let revision = match revision {
            "" => "HEAD",
            version if versions::is_version(version) => &format!("{tag_prefix}{version}"),
            other => other,
        };
        let named = ["", "refs/heads/", "refs/tags/", "refs/", "refs/remotes/"]
            .iter()
            .find_map(|prefix| self.refs.get(format!("{prefix}{revision}").as_str()));
        if let Some(commit) = named {
            return Ok(Found::Commit(*commit));
        }
        match Prefix::from_hex(revision) {
            Ok(prefix) if revision.len() >= 7 => Ok(Found::Abbreviation(prefix)),
            _ if range.is_some() => Err(Failure::invalid(format!(
                "unable to resolve '{revision}' to a commit: no tag {tag_prefix}VERSION is in that range"
            ))),
            _ => Err(unknown(revision)),
        }
    }

    fn highest_tag(&self, range: &Range, tag_prefix: &str) -> Option<ObjectId> {
        let prefix = format!("refs/tags/{tag_prefix}");
        let version = range.highest(self.refs.keys().filter_map(|name| name.strip_prefix(&prefix)))?;
        self.refs.get(format!("{prefix}{version}").as_str()).copied()
    }
}

pub(super) fn commit_id(revision: &str) -> Option<ObjectId> {
    ObjectId::from_hex(revision.as_bytes()).ok()
}

pub(super) fn unknown(revision: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("unable to resolve '{revision}' to a commit: no such branch, tag or commit"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_prefix_applies_to_versions_and_ranges_only() {
        let names =
            ["refs/tags/v1.2", "refs/tags/shop/v1.2", "refs/heads/main", "refs/tags/shop/v1.10", "refs/heads/2.x"];
        let id = |n: usize| n.to_string().repeat(40);
        let output: String = names.iter().enumerate().map(|(n, name)| format!("{}\t{name}\n", id(n))).collect();
        let listing = Listing::parse(output.as_bytes()).unwrap();
        for (revision, prefix, expected) in [
            ("v1.2", "", Some(0)),
            ("v1.2", "shop/", Some(1)),
            ("v1.2", "other/", None),
            ("main", "shop/", Some(2)),
            ("1.x", "", Some(0)),
            ("1.x", "shop/", Some(3)),
            ("1.x", "other/", None),
            ("2.x", "", Some(4)),
        ] {
            let expected = expected.and_then(|n| commit_id(&id(n))).map(Found::Commit);
            assert_eq!(listing.find(revision, prefix).ok(), expected, "{prefix}{revision}");
        }
    }
}
