//! Finds the folders or files that a git generator asks for.

use std::collections::BTreeMap;

use argosy_proto::repo::{BrowseRequest, Found, Globbing};
use regex::RegexSet;

use crate::failure::{Failure, Result};
use crate::tree::{Kind, Node, Snapshot};

/// A file must fit in one gRPC message.
const FILE_BYTES: usize = 3 << 20;
const TOTAL_BYTES: usize = 64 << 20;
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// In the order of their paths.
pub(crate) fn browse(snapshot: &Snapshot, request: &BrowseRequest) -> Result<Vec<Found>> {
    let globbing = request.globbing();
    let (include, exclude) = (compile(&request.include, globbing)?, compile(&request.exclude, globbing)?);
    let mut matches = BTreeMap::new();
    for pattern in &request.include {
        let candidates = candidates(snapshot, &tidy(pattern, globbing), globbing)?;
        matches.extend(candidates.into_iter().filter(|(path, _)| include.is_match(path) && !exclude.is_match(path)));
    }
    let (mut found, mut bytes) = (Vec::new(), 0);
    for (path, node) in matches {
        let content = if globbing == Globbing::Folders {
            let is_hidden = path.split('/').any(|name| name.starts_with('.')) && !request.hidden_folders;
            (matches!(node.entry.kind, Kind::Folder | Kind::Submodule) && !is_hidden).then(Vec::new)
        } else {
            snapshot.find_file(&node.path)?.map(|file| snapshot.read(&file)).transpose()?
        };
        let Some(content) = content else { continue };
        bytes += path.len() + content.len();
        if content.len() > FILE_BYTES || bytes > TOTAL_BYTES {
            let limits = format!("{} MiB for a file and {} MiB for all", FILE_BYTES >> 20, TOTAL_BYTES >> 20);
            return Err(Failure::invalid(format!("past a generator's limits of {limits}")).about(path));
        }
        found.push(Found { path, content: content.into() });
    }
    Ok(found)
}

/// What lies below the part of the pattern that has no wildcard, by the path that the pattern sees.
fn candidates(snapshot: &Snapshot, pattern: &str, globbing: Globbing) -> Result<Vec<(String, Node)>> {
    let fixed = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
    let start = fixed.rsplit_once('/').map_or("", |(folder, _)| folder);
    let is_usable = |node: &Node| node.is_folder() && (node.path == start || globbing == Globbing::Doublestar);
    let Some(folder) = snapshot.find(start)?.filter(is_usable) else { return Ok(Vec::new()) };
    let levels = pattern[start.len()..].trim_start_matches('/').split('/').count();
    let depth = |path: &str| path[folder.path.len()..].trim_start_matches('/').split('/').count();
    let is_unbounded = globbing == Globbing::Pathspec || pattern.contains("**");
    let seen_as = |node: Node| {
        let below = node.path[folder.path.len()..].trim_start_matches('/');
        (if start.is_empty() { below.to_owned() } else { format!("{start}/{below}") }, node)
    };
    Ok(snapshot.walk_into(&folder, |path| is_unbounded || depth(path) < levels)?.into_iter().map(seen_as).collect())
}

/// A pattern for files is a path, so `./a//b` is `a/b`.
fn tidy(pattern: &str, globbing: Globbing) -> String {
    let names = pattern.split('/').filter(|name| globbing == Globbing::Folders || !matches!(*name, "" | "."));
    names.collect::<Vec<_>>().join("/")
}

/// A bad pattern is an error: if it matched nothing, its Applications would be deleted.
fn compile(patterns: &[String], globbing: Globbing) -> Result<RegexSet> {
    let bad = |what: &dyn std::fmt::Debug| Failure::invalid(format!("{what:?} is not a valid pattern"));
    let one = |pattern: &String| {
        let is_foreign = pattern.starts_with(':') || pattern.split('/').any(|name| name == "..");
        translate(&tidy(pattern, globbing), globbing).filter(|_| !is_foreign).ok_or_else(|| bad(pattern))
    };
    RegexSet::new(patterns.iter().map(one).collect::<Result<Vec<_>>>()?).map_err(|_| bad(&patterns))
}

fn translate(pattern: &str, globbing: Globbing) -> Option<String> {
    let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    let (any, is_doublestar) =
        (if globbing == Globbing::Pathspec { "." } else { "[^/]" }, globbing == Globbing::Doublestar);
    let (mut regex, mut chars, mut braces) = (String::new(), pattern.chars(), 0_usize);
    while let Some(c) = chars.next() {
        let begins_name = is_doublestar && (regex.is_empty() || regex.ends_with('/') || regex.ends_with("/)?"));
        match c {
            '*' if begins_name && (chars.as_str() == "*" || chars.as_str().starts_with("*/")) => {
                regex += if chars.nth(1).is_some() { "(?:.*/)?" } else { ".*" };
            }
            '*' => regex.extend([any, "*"]),
            '?' => regex += any,
            '\\' => regex += &literal(chars.next()?),
            '[' => {
                let (class, rest) = chars.as_str().split_once(']').filter(|(class, _)| !class.is_empty())?;
                let negated =
                    class.strip_prefix('^').or(class.strip_prefix('!').filter(|_| globbing != Globbing::Folders));
                let members = negated.unwrap_or(class).chars().filter(|c| *c != '\\');
                regex += if negated.is_some() { "[^" } else { "[" };
                regex.extend(members.map(|c| if c == '-' { "-".to_owned() } else { literal(c) }));
                regex += "]";
                chars = rest.chars();
            }
            '{' if is_doublestar => (regex, braces) = (regex + "(?:", braces + 1),
            ',' if braces > 0 => regex += "|",
            '}' if braces > 0 => (regex, braces) = (regex + ")", braces - 1),
            _ => regex += &literal(c),
        }
    }
    // To git, the name of a folder stands for all in it.
    let below = match (globbing, pattern) {
        (Globbing::Pathspec, "") => "|.*".to_owned(),
        (Globbing::Pathspec, _) => format!("|{}(?:/.*)?", regex::escape(pattern)),
        _ => String::new(),
    };
    (braces == 0).then(|| format!("(?s)^(?:{regex}{below})$"))
}
