//! Which sources a proposed revision is for.

use argosy_model::repository::locate;
use argosy_model::source::Source;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Base,
    Proposed,
}

pub(super) struct Proposal {
    pub(super) location: String,
    /// The ways to name the base as a target revision.
    names: Vec<String>,
    pub(super) commits: [String; 2],
}

impl Proposal {
    /// Names decide, and not commits: a tag or another branch that is at the base's commit does not move with it.
    pub(super) fn new(url: &str, base: &str, default_branch: &str, commits: [String; 2]) -> Self {
        let (base, default) = (short(base), ["HEAD", default_branch]);
        let names = if default.contains(&base) { default.to_vec() } else { vec![base] };
        Self { location: locate(url), names: names.into_iter().map(str::to_owned).collect(), commits }
    }

    pub(super) fn is_followed_by(&self, source: &Source) -> bool {
        is_at(source, &self.location) && self.names.iter().any(|name| name == short(&source.target_revision))
    }

    pub(super) fn pin(&self, source: &mut Source, side: Side) {
        if self.is_followed_by(source) {
            source.target_revision.clone_from(&self.commits[side as usize]);
        }
    }

    /// Whether a git generator among these may read the repository, once its URL is filled in.
    pub(super) fn may_be_read_by(&self, generators: &[Value]) -> bool {
        git_urls(generators).iter().any(|url| url.contains("{{") || locate(url) == self.location)
    }
}

pub(super) fn is_at(source: &Source, location: &str) -> bool {
    source.chart.is_empty() && !source.repo_url.starts_with("oci://") && locate(&source.repo_url) == location
}

pub(super) fn git_urls(generators: &[Value]) -> Vec<&str> {
    let mut urls = Vec::new();
    for generator in generators {
        urls.extend(generator["git"]["repoURL"].as_str());
        let nested = ["matrix", "merge"].iter().filter_map(|kind| generator[kind]["generators"].as_array());
        urls.extend(nested.flat_map(|generators| git_urls(generators)));
    }
    urls
}

fn short(revision: &str) -> &str {
    let name = ["refs/heads/", "heads/"].iter().find_map(|prefix| revision.strip_prefix(prefix)).unwrap_or(revision);
    if name.is_empty() { "HEAD" } else { name }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn proposal(base: &str) -> Proposal {
        Proposal::new("https://git.example/team/config", base, "main", ["old", "new"].map(String::from))
    }

    #[test]
    fn only_what_names_the_base_follows_it() {
        let url = "https://git.example/team/config.git";
        for (base, url, target, expected) in [
            ("HEAD", url, "", true),
            ("HEAD", url, "refs/heads/main", true),
            ("main", "git@GIT.example:Team/config.git", "HEAD", true),
            ("main", "ssh://git@git.example:2222/team/config/", "main", true),
            ("HEAD", "https://git.example/team/config-2", "main", false),
            ("HEAD", "oci://git.example/team/config", "main", false),
            ("HEAD", url, "v1.2.0", false),
            ("HEAD", url, "old", false),
            ("HEAD", url, "staging", false),
            ("refs/heads/staging", url, "staging", true),
            ("staging", url, "", false),
        ] {
            let mut source = Source { repo_url: url.into(), target_revision: target.into(), ..Source::default() };
            proposal(base).pin(&mut source, Side::Proposed);
            assert_eq!(source.target_revision, if expected { "new" } else { target }, "{base} {url} {target}");
        }
    }

    #[test]
    fn nested_and_templated_generators_may_read_the_repository() {
        let git = |url| json!({"git": {"repoURL": url}});
        let nested = |url| json!({"merge": {"generators": [{"list": {}}, {"matrix": {"generators": [git(url)]}}]}});
        for (generator, expected) in [
            (git("git@git.example:team/config"), true),
            (nested("{{.url}}"), true),
            (nested("https://git.example/team/other"), false),
        ] {
            assert_eq!(proposal("HEAD").may_be_read_by(&[generator]), expected);
        }
    }
}
