//! What a generator asks of the world, once its own templates are filled in. Equal queries share one answer.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

pub type Answer = Arc<[Value]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Git(GitQuery),
    Plugin(PluginQuery),
    Decisions(DecisionQuery),
    PullRequests(PullRequestQuery),
    Repositories(RepositoryQuery),
}

impl Query {
    /// The name of its generator.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Git(_) => "git",
            Self::Plugin(_) => "plugin",
            Self::Decisions(_) => "clusterDecisionResource",
            Self::PullRequests(_) => "pullRequest",
            Self::Repositories(_) => "scmProvider",
        }
    }

    /// For a Secret, a ConfigMap or another resource.
    pub fn reads_the_control_cluster(&self) -> bool {
        match self {
            Self::Git(_) => false,
            Self::Plugin(_) | Self::Decisions(_) => true,
            Self::PullRequests(PullRequestQuery { github, gitea, gitlab, .. }) => {
                [github, gitea].into_iter().flatten().any(|it| it.token_ref.is_some() || !it.app_secret_name.is_empty())
                    || gitlab.iter().any(|it| it.token_ref.is_some() || it.ca_ref.is_some())
            }
            Self::Repositories(RepositoryQuery { github, gitea, gitlab, .. }) => {
                github.iter().any(|it| it.token_ref.is_some() || !it.app_secret_name.is_empty())
                    || gitea.iter().any(|it| it.token_ref.is_some())
                    || gitlab.iter().any(|it| it.token_ref.is_some() || it.ca_ref.is_some())
            }
        }
    }

    /// Whether it lists the pull requests of the repository with this `OWNER/NAME` or this id.
    pub fn lists_pull_requests_of(&self, full_name: &str, id: &str) -> bool {
        let Self::PullRequests(query) = self else { return false };
        let names = [&query.github, &query.gitea].into_iter().flatten().map(|it| format!("{}/{}", it.owner, it.repo));
        let mut names = names.chain(query.gitlab.iter().map(|gitlab| gitlab.project.clone()));
        names.any(|name| name.eq_ignore_ascii_case(full_name) || name == id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitRevision {
    pub url: String,
    pub revision: String,
    /// Whose credentials may be used. Empty if the template's project is itself a template.
    pub project: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitQuery {
    pub at: GitRevision,
    pub globbing: Globbing,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Globbing {
    Folders { hidden: bool },
    Pathspec,
    Doublestar,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PluginQuery {
    pub(crate) config_map: String,
    pub(crate) parameters: Map<String, Value>,
}

/// Declares a part of a generator whose fields may be absent, and which refuses fields that it does not know.
macro_rules! fields {
    ($visibility:vis struct $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        $visibility struct $name {
            $($(#[$meta])* pub(crate) $field: $type,)*
        }
    };
}
pub(crate) use fields;

fields! {
    pub struct DecisionQuery {
        config_map_ref: String,
        name: String,
        label_selector: Map<String, Value>,
    }
}

fields! {
    pub struct PullRequestQuery {
        github: Option<HostedRepository>,
        gitea: Option<HostedRepository>,
        gitlab: Option<GitlabProject>,
        filters: Vec<PullRequestFilter>,
        continue_on_repo_not_found_error: bool,
    }
}

fields! {
    pub(crate) struct HostedRepository {
        owner: String,
        repo: String,
        api: String,
        token_ref: Option<SecretRef>,
        app_secret_name: String,
        insecure: bool,
        labels: Vec<String>,
    }
}

fields! {
    pub(crate) struct GitlabProject {
        project: String,
        api: String,
        token_ref: Option<SecretRef>,
        insecure: bool,
        ca_ref: Option<ConfigMapRef>,
        labels: Vec<String>,
        pull_request_state: String,
    }
}

fields! {
    pub(crate) struct PullRequestFilter {
        branch_match: Option<String>,
        target_branch_match: Option<String>,
        title_match: Option<String>,
    }
}

fields! {
    pub struct RepositoryQuery {
        github: Option<GithubOrganization>,
        gitea: Option<GiteaOrganization>,
        gitlab: Option<GitlabGroup>,
        filters: Vec<RepositoryFilter>,
        clone_protocol: String,
    }
}

fields! {
    pub(crate) struct GithubOrganization {
        organization: String,
        api: String,
        token_ref: Option<SecretRef>,
        app_secret_name: String,
        all_branches: bool,
        exclude_archived_repos: bool,
    }
}

fields! {
    pub(crate) struct GiteaOrganization {
        owner: String,
        api: String,
        token_ref: Option<SecretRef>,
        insecure: bool,
        all_branches: bool,
        exclude_archived_repos: bool,
    }
}

fields! {
    pub(crate) struct GitlabGroup {
        group: String,
        api: String,
        token_ref: Option<SecretRef>,
        insecure: bool,
        ca_ref: Option<ConfigMapRef>,
        all_branches: bool,
        include_subgroups: bool,
        include_shared_projects: Option<bool>,
        include_archived_repos: bool,
        topic: String,
    }
}

fields! {
    pub(crate) struct RepositoryFilter {
        repository_match: Option<String>,
        label_match: Option<String>,
        branch_match: Option<String>,
        paths_exist: Vec<String>,
        paths_do_not_exist: Vec<String>,
    }
}

fields! {
    pub(crate) struct SecretRef {
        secret_name: String,
        key: String,
    }
}

fields! {
    pub(crate) struct ConfigMapRef {
        config_map_name: String,
        key: String,
    }
}
