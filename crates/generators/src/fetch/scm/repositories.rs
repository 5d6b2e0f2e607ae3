//! The repositories of an organisation or a group, and their branches.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::api::{Access, Api, Notes, Provider, not_found};
use super::pull_requests::{Label, User};
use super::{Condition, ONE_PROVIDER, short};
use crate::fetch::{Asker, Failure};
use crate::query::{GitlabGroup, RepositoryFilter, RepositoryQuery};
use crate::template::normalize;

/// As GitHub and Gitea have it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Repository {
    id: u64,
    name: String,
    owner: Option<User>,
    default_branch: Option<String>,
    ssh_url: String,
    clone_url: String,
    html_url: String,
    topics: Option<Vec<String>>,
    archived: bool,
}

/// As GitLab has it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Project {
    id: u64,
    path: String,
    namespace: Namespace,
    default_branch: Option<String>,
    ssh_url_to_repo: String,
    http_url_to_repo: String,
    topics: Option<Vec<String>>,
    tag_list: Option<Vec<String>>,
}

#[derive(Default, Deserialize, Serialize)]
struct Namespace {
    full_path: String,
}

#[derive(Deserialize, Serialize)]
struct Branch {
    name: String,
    commit: Commit,
}

#[derive(Deserialize, Serialize)]
struct Commit {
    #[serde(alias = "id")]
    sha: String,
}

/// A reply of which only the existence matters.
#[derive(Serialize)]
struct Present;

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self)
    }
}

impl Repository {
    fn owner(&self) -> &str {
        self.owner.as_ref().map_or("", |owner| &owner.login)
    }

    fn labels(&self) -> &[String] {
        self.topics.as_deref().unwrap_or_default()
    }

    fn url(&self, api: &Api, path: &[&str], query: &[(&str, &str)]) -> Result<url::Url, String> {
        match api.provider {
            Provider::Gitlab => api.url(&[&["projects", &self.id.to_string(), "repository"], path].concat(), query),
            _ => api.url(&[&["repos", self.owner(), &self.name], path].concat(), query),
        }
    }
}

impl From<Project> for Repository {
    fn from(project: Project) -> Self {
        Self {
            id: project.id,
            name: project.path,
            owner: Some(User { login: project.namespace.full_path }),
            default_branch: project.default_branch,
            ssh_url: project.ssh_url_to_repo,
            clone_url: project.http_url_to_repo,
            topics: project.topics.filter(|topics| !topics.is_empty()).or(project.tag_list),
            ..Self::default()
        }
    }
}

struct Filter<'a> {
    name: Condition,
    label: Condition,
    branch: Condition,
    /// Each with whether it must exist.
    paths: Vec<(&'a str, bool)>,
}

impl<'a> Filter<'a> {
    fn new(filter: &'a RepositoryFilter) -> Result<Self, String> {
        let marked = |paths: &'a [String], exists| paths.iter().map(move |path| (path.trim_matches('/'), exists));
        Ok(Self {
            name: Condition::new(filter.repository_match.as_ref())?,
            label: Condition::new(filter.label_match.as_ref())?,
            branch: Condition::new(filter.branch_match.as_ref())?,
            paths: marked(&filter.paths_exist, true).chain(marked(&filter.paths_do_not_exist, false)).collect(),
        })
    }

    fn is_about_branches(&self) -> bool {
        self.branch.0.is_some() || !self.paths.is_empty()
    }

    fn is_empty(&self) -> bool {
        self.name.0.is_none() && self.label.0.is_none() && !self.is_about_branches()
    }

    fn admits(&self, repository: &Repository) -> bool {
        let is_labelled = self.label.0.is_none() || repository.labels().iter().any(|label| self.label.holds(label));
        is_labelled && self.name.holds(&repository.name)
    }

    async fn admits_branch(&self, api: &mut Api<'_>, repository: &Repository, branch: &str) -> Result<bool, Failure> {
        let mut holds = self.admits(repository) && self.branch.holds(branch);
        for (path, exists) in &self.paths {
            holds = holds && has_path(api, repository, branch, path).await? == *exists;
        }
        Ok(holds)
    }
}

/// As in Argo CD, a branch must pass one of the filters that look at branches, and also one of the others.
pub(in crate::fetch) async fn fetch(
    query: &RepositoryQuery,
    asker: Asker<'_>,
    notes: &mut Notes,
) -> Result<Vec<Value>, Failure> {
    let filters = query.filters.iter().map(Filter::new).collect::<Result<Vec<_>, _>>()?;
    let (of_branches, of_repositories): (Vec<_>, Vec<_>) =
        filters.into_iter().filter(|it| !it.is_empty()).partition(Filter::is_about_branches);
    let https = match query.clone_protocol.as_str() {
        "" | "ssh" => false,
        "https" => true,
        other => return Err(format!("the cloneProtocol {other:?} is neither ssh nor https").into()),
    };
    let (mut api, mut repositories, all_branches) = list(query, asker, notes).await?;
    repositories.sort_by_key(|repository| (repository.id, repository.name.clone()));
    repositories.dedup_by_key(|repository| (repository.id, repository.name.clone()));
    repositories.retain(|repository| {
        [&of_repositories, &of_branches]
            .iter()
            .all(|group| group.is_empty() || group.iter().any(|it| it.admits(repository)))
    });
    let mut found = Vec::new();
    for repository in &repositories {
        for branch in branches(&mut api, repository, all_branches).await? {
            let mut passes = of_branches.is_empty();
            for filter in &of_branches {
                passes = passes || filter.admits_branch(&mut api, repository, &branch.name).await?;
            }
            found.extend(passes.then(|| parameters(repository, &branch, https)));
        }
    }
    api.close();
    Ok(found)
}

/// The last of the three is `allBranches`.
async fn list<'a>(
    query: &RepositoryQuery,
    asker: Asker<'a>,
    notes: &'a mut Notes,
) -> Result<(Api<'a>, Vec<Repository>, bool), Failure> {
    match (&query.github, &query.gitea, &query.gitlab) {
        (Some(it), None, None) => {
            let app = (it.app_secret_name.as_str(), it.organization.as_str());
            let access = Access { api: &it.api, token: it.token_ref.as_ref(), app, ..Access::default() };
            let mut api = Api::open(Provider::Github, access, asker, notes).await?;
            let repositories = of_organization(&mut api, &it.organization, it.exclude_archived_repos).await?;
            Ok((api, repositories, it.all_branches))
        }
        (None, Some(it), None) => {
            let access =
                Access { api: &it.api, token: it.token_ref.as_ref(), insecure: it.insecure, ..Access::default() };
            let mut api = Api::open(Provider::Gitea, access, asker, notes).await?;
            let mut repositories = of_organization(&mut api, &it.owner, it.exclude_archived_repos).await?;
            // Argo CD takes Gitea's issue labels for topics, and its web address for the one to clone.
            for repository in &mut repositories {
                (repository.owner, repository.clone_url) =
                    (Some(User { login: it.owner.clone() }), repository.html_url.clone());
                let labels: Vec<Label> = api.existing_list(repository.url(&api, &["labels"], &[])?).await?;
                repository.topics = Some(labels.into_iter().map(|label| label.name).collect());
            }
            Ok((api, repositories, it.all_branches))
        }
        (None, None, Some(it)) => {
            let (token, authority) = (it.token_ref.as_ref(), it.ca_ref.as_ref());
            let access = Access { api: &it.api, token, insecure: it.insecure, authority, ..Access::default() };
            let mut api = Api::open(Provider::Gitlab, access, asker, notes).await?;
            let repositories = of_group(&mut api, it).await?;
            Ok((api, repositories, it.all_branches))
        }
        _ => Err(ONE_PROVIDER.into()),
    }
}

async fn of_organization(api: &mut Api<'_>, name: &str, exclude_archived: bool) -> Result<Vec<Repository>, Failure> {
    let mut repositories: Vec<Repository> = api.existing_list(api.url(&["orgs", name, "repos"], &[])?).await?;
    repositories.retain(|repository| !(exclude_archived && repository.archived));
    Ok(repositories)
}

async fn of_group(api: &mut Api<'_>, group: &GitlabGroup) -> Result<Vec<Repository>, Failure> {
    let [subgroups, shared] =
        [group.include_subgroups, group.include_shared_projects != Some(false)].map(|it| it.to_string());
    let mut projects: Vec<Project> = Vec::new();
    // To GitLab, archived=true means those alone.
    for archived in [Some(""), group.include_archived_repos.then_some("true")].into_iter().flatten() {
        let query = [
            ("include_subgroups", &*subgroups),
            ("with_shared", &shared),
            ("topic", &group.topic),
            ("archived", archived),
        ];
        projects.extend(api.existing_list(api.url(&["groups", &group.group, "projects"], &query)?).await?);
    }
    Ok(projects.into_iter().map(Into::into).collect())
}

/// An empty repository has none.
async fn branches(api: &mut Api<'_>, repository: &Repository, all: bool) -> Result<Vec<Branch>, Failure> {
    if all {
        let url = repository.url(api, &["branches"], &[])?;
        // A GitLab project may have its repository turned off.
        let turned_off = (api.provider == Provider::Gitlab).then(Vec::new);
        return api.list(url.clone()).await?.or(turned_off).ok_or_else(|| not_found(&url));
    }
    let Some(name) = repository.default_branch.as_deref().filter(|name| !name.is_empty()) else {
        return Ok(Vec::new());
    };
    Ok(api.one(repository.url(api, &["branches", name], &[])?).await?.into_iter().collect())
}

async fn has_path(api: &mut Api<'_>, repository: &Repository, branch: &str, path: &str) -> Result<bool, Failure> {
    if api.provider != Provider::Gitlab {
        let names: Vec<_> = ["contents"].into_iter().chain(path.split('/')).collect();
        return Ok(api.one::<Present>(repository.url(api, &names, &[("ref", branch)])?).await?.is_some());
    }
    if api.one::<Present>(repository.url(api, &["files", path], &[("ref", branch)])?).await?.is_some() {
        return Ok(true);
    }
    // Before 17.7, GitLab lists an absent folder as empty.
    let folder = api.one::<Vec<Present>>(repository.url(api, &["tree"], &[("path", path), ("ref", branch)])?).await?;
    Ok(folder.is_some_and(|entries| !entries.is_empty()))
}

fn parameters(repository: &Repository, Branch { name, commit: Commit { sha } }: &Branch, https: bool) -> Value {
    json!({
        "organization": repository.owner(),
        "repository": repository.name,
        "repository_id": repository.id,
        "url": if https { &repository.clone_url } else { &repository.ssh_url },
        "branch": name,
        "branchNormalized": normalize(name),
        "sha": sha,
        "short_sha": short(sha, 8),
        "short_sha_7": short(sha, 7),
        "labels": repository.labels().join(","),
    })
}
