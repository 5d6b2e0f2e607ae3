//! Paths inside a repository: separated by slashes, with no dots, and empty for the root.

use crate::failure::{Failure, Result};

pub(crate) fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Joins as Helm and Kustomize do: `..` is applied to the text, before any symlink is followed.
pub(crate) fn join(folder: &str, relative: &str) -> Result<String> {
    let outside = || Failure::invalid(format!("the path {relative} is outside the repository"));
    if relative.starts_with('/') {
        return Err(outside());
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}

/// The way from a folder back to the root, ready to have a path appended.
pub(crate) fn up_from(folder: &str) -> String {
    "../".repeat(folder.split('/').filter(|part| !part.is_empty()).count())
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_inside_the_repository_only() {
        for (folder, relative, expected) in [
            ("a/b", "../c//./d/", Some("a/c/d")),
            ("", ".", Some("")),
            ("a", "..", Some("")),
            ("a", "../../a", None),
            ("a", "/a", None),
        ] {
            assert_eq!(join(folder, relative).ok().as_deref(), expected, "{folder} + {relative}");
        }
    }
}
