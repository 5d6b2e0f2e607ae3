//! The pull or merge requests of one repository.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Access, Api, Notes, Provider, not_found};
use super::{Condition, ONE_PROVIDER, short};
use crate::fetch::{Asker, Failure};
use crate::query::{GitlabProject, HostedRepository, PullRequestQuery};
use crate::template::slug;

/// As GitLab has it.
#[derive(Deserialize, Serialize)]
struct MergeRequest {
    iid: u64,
    title: String,
    source_branch: String,
    target_branch: String,
    sha: Option<String>,
    labels: Option<Vec<String>>,
    author: Option<Author>,
}

#[derive(Deserialize, Serialize)]
struct Author {
    username: String,
}

/// As GitHub and Gitea have it.
#[derive(Deserialize, Serialize)]
struct PullRequest {
    number: u64,
    title: String,
    head: End,
    base: End,
    labels: Option<Vec<Label>>,
    user: Option<User>,
}

#[derive(Deserialize, Serialize)]
struct End {
    r#ref: String,
    sha: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Label {
    pub(super) name: String,
}

#[derive(Deserialize, Serialize)]
pub(super) struct User {
    pub(super) login: String,
}

impl From<PullRequest> for MergeRequest {
    fn from(pull: PullRequest) -> Self {
        Self {
            iid: pull.number,
            title: pull.title,
            source_branch: pull.head.r#ref,
            target_branch: pull.base.r#ref,
            sha: pull.head.sha,
            labels: Some(pull.labels.into_iter().flatten().map(|label| label.name).collect()),
            author: pull.user.map(|user| Author { username: user.login }),
        }
    }
}

pub(in crate::fetch) async fn fetch(
    query: &PullRequestQuery,
    asker: Asker<'_>,
    notes: &mut Notes,
) -> Result<Vec<Value>, Failure> {
    let mut filters = Vec::new();
    for filter in &query.filters {
        let [source, target, title] = [&filter.branch_match, &filter.target_branch_match, &filter.title_match]
            .map(|pattern| Condition::new(pattern.as_ref()));
        filters.push([source?, target?, title?]);
    }
    let (found, url) = match (&query.github, &query.gitea, &query.gitlab) {
        (Some(repository), None, None) => pulls(Provider::Github, repository, asker, notes).await?,
        (None, Some(repository), None) => pulls(Provider::Gitea, repository, asker, notes).await?,
        (None, None, Some(project)) => merge_requests(project, asker, notes).await?,
        _ => return Err(ONE_PROVIDER.into()),
    };
    let mut found = found.or(query.continue_on_repo_not_found_error.then(Vec::new)).ok_or_else(|| not_found(&url))?;
    found.retain(|request| {
        let passes = |[source, target, title]: &[Condition; 3]| {
            source.holds(&request.source_branch) && target.holds(&request.target_branch) && title.holds(&request.title)
        };
        filters.is_empty() || filters.iter().any(passes)
    });
    // One that is opened while the pages are read pushes another onto two of them.
    found.sort_by_key(|request| request.iid);
    found.dedup_by_key(|request| request.iid);
    Ok(found.into_iter().map(parameters).collect())
}

type Listing = Result<(Option<Vec<MergeRequest>>, url::Url), Failure>;

async fn pulls(provider: Provider, repository: &HostedRepository, asker: Asker<'_>, notes: &mut Notes) -> Listing {
    let HostedRepository { owner, repo, api, token_ref, app_secret_name, insecure, labels } = repository;
    let access =
        Access { api, token: token_ref.as_ref(), insecure: *insecure, authority: None, app: (app_secret_name, owner) };
    let mut api = Api::open(provider, access, asker, notes).await?;
    let url = api.url(&["repos", owner, repo, "pulls"], &[("state", "open")])?;
    let found = api.list::<PullRequest>(url.clone()).await?;
    api.close();
    let is_labelled =
        |pull: &PullRequest| labels.iter().all(|name| pull.labels.iter().flatten().any(|label| label.name == *name));
    Ok((found.map(|pulls| pulls.into_iter().filter(is_labelled).map(Into::into).collect()), url))
}

async fn merge_requests(project: &GitlabProject, asker: Asker<'_>, notes: &mut Notes) -> Listing {
    let GitlabProject { project, api, token_ref, insecure, ca_ref, labels, pull_request_state } = project;
    let access =
        Access { api, token: token_ref.as_ref(), insecure: *insecure, authority: ca_ref.as_ref(), ..Access::default() };
    let mut api = Api::open(Provider::Gitlab, access, asker, notes).await?;
    let url = api.url(
        &["projects", project, "merge_requests"],
        &[("labels", &labels.join(",")), ("state", pull_request_state)],
    )?;
    let found = api.list(url.clone()).await?;
    api.close();
    Ok((found, url))
}

fn parameters(request: MergeRequest) -> Value {
    let sha = request.sha.unwrap_or_default();
    json!({
        "number": request.iid.to_string(),
        "title": request.title,
        "branch": request.source_branch,
        "branch_slug": slug(&request.source_branch, 50, true),
        "target_branch": request.target_branch,
        "target_branch_slug": slug(&request.target_branch, 50, true),
        "head_sha": sha,
        "head_short_sha": short(&sha, 8),
        "head_short_sha_7": short(&sha, 7),
        "author": request.author.map(|author| author.username).unwrap_or_default(),
        "labels": request.labels.unwrap_or_default(),
    })
}
