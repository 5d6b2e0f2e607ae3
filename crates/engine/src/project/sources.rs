//! The repositories that a project may deploy from.

use argosy_model::glob;
use argosy_model::project::Project;
use argosy_model::repository::{Repositories, normalize_url};
use serde_json::Value;

use crate::fields::{items, text};

/// Also for the sources that an operation brings with it, which [`check`](super::check) does not see.
pub fn permits_source(project: &Project, url: &str, repositories: &Repositories) -> Result<(), String> {
    let refuse = |why: &str| {
        Err(format!("the repository {} is not permitted in project {:?}: {why}", without_user(url), project.name))
    };
    let patterns = &project.spec.source_repos;
    let normalized = normalize_url(url);
    // Git resolves the dots, and would fetch from another path than the one that was matched.
    let climbs = normalized.replace("%2e", ".").replace("%2f", "/").split('/').any(|part| matches!(part, "." | ".."));
    if climbs && patterns.iter().any(|pattern| pattern != "*") {
        return refuse("its path has a . or .. segment");
    }
    let mut permitted = repositories.is_scoped_to(url, &project.name);
    for pattern in patterns {
        match pattern.strip_prefix('!').map(normalize_url) {
            Some(denied) if glob::Glob::new(&denied).is_err() => {
                return refuse("a denial in its sourceRepos is malformed");
            }
            Some(denied) if glob::matches_path(&denied, &normalized) => return refuse("its sourceRepos deny it"),
            // A denial permits all that it does not deny.
            Some(_) => permitted = true,
            // Argo CD escapes braces in a URL, so that such a pattern grants nothing.
            None if pattern.contains('{') => {}
            None => permitted |= pattern == "*" || glob::matches_path(&normalize_url(pattern), &normalized),
        }
    }
    if permitted { Ok(()) } else { refuse("its sourceRepos do not list it") }
}

/// Whether a policy of `sourceIntegrity` may apply to a repository. In doubt it does.
pub(super) fn demands_signature(policy: &Value, url: &str) -> bool {
    let spellings = [url.to_owned(), normalize_url(url)];
    let covers = |pattern: &str| {
        [pattern.to_owned(), normalize_url(pattern)]
            .iter()
            .any(|pattern| glob::Glob::new(pattern).map_or(true, |glob| spellings.iter().any(|url| glob.matches(url))))
    };
    let mut patterns = items(&policy["repos"]).iter().map(|repo| text(&repo["url"]));
    let exempt =
        patterns.clone().filter_map(|pattern| pattern.strip_prefix('!')).any(|pattern| glob::matches(pattern, url));
    policy["gpg"]["mode"] != "none" && !exempt && patterns.any(|pattern| !pattern.starts_with('!') && covers(pattern))
}

/// The user part of a URL may hold a token.
fn without_user(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, address)) => format!("{scheme}://{address}"),
        None => url.to_owned(),
    }
}
