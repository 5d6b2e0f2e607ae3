//! GitHub, GitLab and Gitea. Gitea's API has the shape of GitHub's.

mod api;
mod github_app;
mod pull_requests;
mod repositories;

pub(super) use api::Notes;
pub(super) use pull_requests::fetch as pull_requests;
use regex::Regex;
pub(super) use repositories::fetch as repositories;

use crate::template::regex;

const ONE_PROVIDER: &str = "give one of github, gitlab and gitea";

/// A filter's regular expression. With none, anything matches.
struct Condition(Option<Regex>);

impl Condition {
    fn new(pattern: Option<&String>) -> Result<Self, String> {
        pattern.map(|pattern| regex(pattern)).transpose().map(Self)
    }

    fn holds(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|pattern| pattern.is_match(text))
    }
}

fn short(sha: &str, length: usize) -> &str {
    sha.get(..length).unwrap_or(sha)
}
