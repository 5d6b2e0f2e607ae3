//! Reads the URL of a remote base as Kustomize does.

use url::form_urlencoded;

#[derive(PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub(super) struct RemoteBase {
    pub(super) url: String,
    pub(super) revision: String,
    pub(super) path: String,
    /// Kustomize would first try the whole URL as a file.
    pub(super) may_be_file: bool,
}

impl RemoteBase {
    /// `None` for a path.
    pub(super) fn parse(written: &str) -> Option<Self> {
        let (address, query) = written.split_once('?').unwrap_or((written, ""));
        let forced = address.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("git::"));
        let (server, rest) = split_server(if forced { &address[5..] } else { address })?;
        let is_web = !forced && ["http://", "https://"].iter().any(|scheme| address.starts_with(scheme));
        let after = |marker: &str| rest.find(marker).map(|at| at + marker.len());
        let next_slash = |from: usize| rest[from..].find('/').map_or(rest.len(), |at| from + at);
        let marked = (after("_git/").map(next_slash))
            .or_else(|| rest.find("//"))
            .or_else(|| after(".git/").map(|end| end - 1))
            .or_else(|| rest.ends_with(".git").then_some(rest.len()));
        let end = marked.or_else(|| after("/").map(next_slash)).unwrap_or(rest.len());
        let parameter = |wanted: &str| form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted);
        let is_page = server == "https://github.com/" && !rest.contains("/raw/") && !rest.contains("/download/");
        Some(Self {
            url: format!("{server}{}", &rest[..end]),
            revision: parameter("ref").or_else(|| parameter("version")).unwrap_or_default().1.into_owned(),
            path: rest[end..].trim_matches('/').to_owned(),
            may_be_file: is_web && marked.is_none() && !is_page,
        })
    }
}

/// What git needs before the repository's path, and the rest.
fn split_server(address: &str) -> Option<(String, &str)> {
    if let Some((scheme, after)) = address.split_once("://") {
        let end = after.find('/').unwrap_or(after.len());
        let (host, rest) = (&after[..end], after.get(end + 1..).unwrap_or_default());
        // Kustomize lets GitHub's path follow a colon even after a scheme.
        return Some(match host.split_once("github.com:") {
            Some((user, owner)) if owner.parse::<u16>().is_err() => {
                (format!("{scheme}://{user}github.com/"), &after[user.len() + "github.com:".len()..])
            }
            _ => (format!("{scheme}://{host}/"), rest),
        });
    }
    let (host, rest) = address.split_once([':', '/'])?;
    let is_login = host.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    match host {
        _ if host.eq_ignore_ascii_case("github.com") => Some(("https://github.com/".into(), rest)),
        _ if is_login => Some((format!("{host}:"), rest)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_base_gives_its_parts() {
        let servers = [
            ("github.com/", "https://github.com/"),
            ("github.com:", "https://github.com/"),
            ("git::https://git.example:8443/", "https://git.example:8443/"),
            ("ssh://git@git.example:2222/", "ssh://git@git.example:2222/"),
            ("ssh://git@github.com:", "ssh://git@github.com/"),
            ("git@git.example:", "git@git.example:"),
            ("git@github.com/", "git@github.com:"),
        ];
        let repositories = [("a/b", "/"), ("a/b/c", "//"), ("a/b/c.git", "/"), ("a/b.git", "//"), ("a/p/_git/b", "/")];
        let queries = [("", ""), ("?ref=topic%2Fone&timeout=9", "topic/one"), ("?version=v1", "v1")];
        for (written, server) in servers {
            for (repository, separator) in repositories {
                for (query, revision) in queries {
                    let written = format!("{written}{repository}{separator}x/y{query}");
                    let (url, revision) = (format!("{server}{repository}"), revision.into());
                    let expected = RemoteBase { url, revision, path: "x/y".into(), may_be_file: false };
                    assert_eq!(RemoteBase::parse(&written), Some(expected), "{written}");
                }
            }
        }
    }

    #[test]
    fn files_and_paths_are_told_from_repositories() {
        for (written, may_be_file) in [
            ("../base", None),
            ("a/b@c:d", None),
            ("https://files.example/a/b/c.yaml", Some(true)),
            ("https://git.example/api/files/a/raw?ref=main", Some(true)),
            ("https://github.com/a/b/releases/download/v1/c.yaml", Some(true)),
            ("https://github.com/a/b/config?ref=v1", Some(false)),
            ("https://git.example/a.git", Some(false)),
        ] {
            assert_eq!(RemoteBase::parse(written).map(|base| base.may_be_file), may_be_file, "{written}");
        }
    }

    #[test]
    fn no_text_makes_it_panic_or_lose_its_end() {
        let pieces = ["git::", "https://", "github.com", ":", "/", "//", ".git", "_git/", "@", "é", "a"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let written: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let path = RemoteBase::parse(&written).map(|base| base.path).unwrap_or_default();
            assert!(written.trim_end_matches('/').ends_with(&path), "{written}");
        }
    }
}
