//! Finds a Helm source's value files: in its own repository, in another source's, or at a URL.

use std::collections::HashSet;

use argosy_model::source::Helm;

use super::{Context, Need, patterns};
use crate::download::FILE_NAME;
use crate::failure::{Failure, Result};
use crate::tree::{Node, Snapshot, path};

pub(super) enum Located<'a> {
    File {
        /// The `$ref` or URL that it is from, or nothing for the chart's own repository.
        origin: String,
        snapshot: &'a Snapshot,
        file: Node,
    },
    /// A URL that one of Helm's downloader plugins reads, such as `secrets://`.
    ForPlugin(String),
}

impl Located<'_> {
    fn identity(&self) -> (String, String) {
        match self {
            Self::File { origin, file, .. } => (origin.clone(), file.path.clone()),
            Self::ForPlugin(url) => (url.clone(), String::new()),
        }
    }
}

enum Place<'a> {
    Tree { origin: &'a str, snapshot: &'a Snapshot, folder: &'a str, relative: String },
    Url(String),
}

/// In the order in which Helm merges them.
pub(super) fn all<'a>(context: &'a Context, helm: &'a Helm) -> Result<Vec<Located<'a>>> {
    let mut found = Vec::new();
    for written in &helm.value_files {
        let (origin, snapshot, folder, relative) = match place(context, written)? {
            Place::Tree { origin, snapshot, folder, relative } => (origin, snapshot, folder, relative),
            Place::Url(url) => {
                found.extend(download(context, url)?.map(|file| (false, file)));
                continue;
            }
        };
        let is_pattern = relative.contains(['*', '?', '[']);
        let mut files = match is_pattern {
            true => patterns::expand(snapshot, &path::join(&patterns::literal(folder), &relative)?)?,
            false => Vec::from_iter(snapshot.find(&path::join(folder, &relative)?)?),
        };
        files.retain(|node| !node.is_folder());
        if files.is_empty() && !helm.ignore_missing_value_files {
            let fault = if is_pattern { "matched no files" } else { "does not exist" };
            return Err(Failure::invalid(format!("the values file {written} {fault}")));
        }
        found.extend(
            files.into_iter().map(|file| (is_pattern, Located::File { origin: origin.into(), snapshot, file })),
        );
    }
    // A file counts once: where it is named, or else where a pattern first matches it.
    let named: HashSet<_> = found.iter().filter(|(matched, _)| !matched).map(|(_, file)| file.identity()).collect();
    let mut seen = HashSet::new();
    found.retain(|(matched, file)| !(*matched && named.contains(&file.identity())) && seen.insert(file.identity()));
    Ok(found.into_iter().map(|(_, file)| file).collect())
}

/// `None` if it is yet to be downloaded.
pub(super) fn one<'a>(context: &'a Context, written: &'a str) -> Result<Option<Located<'a>>> {
    match place(context, written)? {
        Place::Url(url) => download(context, url),
        Place::Tree { origin, snapshot, folder, relative } => {
            let file = snapshot.find_file(&path::join(folder, &relative)?)?;
            let file = file.ok_or_else(|| Failure::invalid(format!("the file {written} does not exist")))?;
            Ok(Some(Located::File { origin: origin.into(), snapshot, file }))
        }
    }
}

fn place<'a>(context: &'a Context, written: &'a str) -> Result<Place<'a>> {
    if let Some((origin, rest)) = written.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        if let Some(snapshot) = context.refs.get(origin) {
            let snapshot = snapshot.as_ref().map_err(|failure| failure.clone().about(format_args!("${origin}")))?;
            let relative = context.environment.substitute(rest).trim_start_matches('/').to_owned();
            return Ok(Place::Tree { origin, snapshot, folder: "", relative });
        }
        // Substituted, a mistyped name would vanish and leave a path in the chart's own repository.
        if !origin.trim_start_matches('{').starts_with("ARGOCD_") && !origin.starts_with('$') {
            return Err(Failure::invalid(format!("{written}: no source has the ref {origin:?}")));
        }
    }
    let name = context.environment.substitute(written);
    if name.contains("://") {
        return Ok(Place::Url(name));
    }
    let folder = if name.starts_with('/') { "" } else { &context.folder.path };
    Ok(Place::Tree { origin: "", snapshot: context.snapshot, folder, relative: name.trim_start_matches('/').into() })
}

/// Messages quote only the scheme, since the rest of a URL may hold a password.
fn download<'a>(context: &'a Context, url: String) -> Result<Option<Located<'a>>> {
    let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
    let allowed = context.request.settings.get("helm.valuesFileSchemes").map_or("https,http", String::as_str);
    if scheme.is_empty() || !allowed.split(',').any(|allowed| allowed.trim().eq_ignore_ascii_case(scheme)) {
        return Err(Failure::invalid(format!("the URL scheme '{scheme}' is not allowed by helm.valuesFileSchemes")));
    }
    if ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme)) {
        let Some(snapshot) = context.supply(Need::File { url: url.clone() })? else { return Ok(None) };
        return Ok(snapshot.find_file(FILE_NAME)?.map(|file| Located::File { origin: url, snapshot, file }));
    }
    // Helm splits the flag's value into paths, and with no plugin for the scheme takes the URL for a path too.
    let is_also_a_path = context.snapshot.find(&path::child(&context.folder.path, &format!("{scheme}:")))?.is_some();
    if url.contains([',', '"', '\n']) || is_also_a_path {
        return Err(Failure::invalid(format!("a {scheme}:// value file has a comma or a quote, or is also a path")));
    }
    Ok(Some(Located::ForPlugin(url)))
}
