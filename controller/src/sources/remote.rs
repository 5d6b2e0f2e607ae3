//! Repositories and revisions, as the repo-server's contract names them.

use std::sync::Arc;
use std::time::Duration;

use argosy_engine::project::permits_source;
use argosy_kubernetes::control::Config;
use argosy_model::repository::Access;
use argosy_model::source::Source;
use argosy_proto::repo::resolution::Outcome;
use argosy_proto::repo::{self, Credentials, Repository, RepositoryType, ResolveRequest};

use super::SourceError;
use super::replicas::RepoServers;

/// A resolved revision, or why there is none.
pub(super) type Answer = Result<String, SourceError>;

/// A repository. The URL is not normalised: a spelling that the host refuses must fail only those who use it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Remote {
    pub url: String,
    kind: RepositoryType,
}

impl Remote {
    pub(super) fn of(source: &Source) -> Self {
        let kind = if source.repo_url.starts_with("oci://") {
            RepositoryType::Oci
        } else if source.chart.is_empty() {
            RepositoryType::Git
        } else {
            RepositoryType::Helm
        };
        Self { url: source.repo_url.clone(), kind }
    }

    /// The URL with no user or password, for logs.
    pub(super) fn label(&self) -> &str {
        self.url.rsplit_once('@').map_or(&self.url, |(_, rest)| rest)
    }

    /// The repository with the credentials that `project` may use.
    pub(super) fn repository(&self, config: &Config, project: &str) -> Result<Repository, SourceError> {
        let Access { credentials, ca_certificates, known_hosts, insecure, lfs, proxy, no_proxy, plain_http } = config
            .repositories
            .access(&self.url, project)
            .map_err(|error| SourceError::permanent(error.to_string()))?;
        let credentials = Credentials {
            username: credentials.username,
            password: credentials.password,
            bearer_token: credentials.bearer_token,
            ssh_private_key: credentials.ssh_private_key,
            tls_client_certificate: credentials.tls_client_certificate,
            tls_client_key: credentials.tls_client_key,
            force_basic_auth: credentials.force_basic_auth,
            github_app_private_key: credentials.github_app_private_key,
            github_app_id: credentials.github_app_id,
            github_app_installation_id: credentials.github_app_installation_id,
            github_app_base_url: credentials.github_app_base_url,
        };
        Ok(Repository {
            url: self.url.clone(),
            r#type: self.kind.into(),
            credentials: Some(credentials),
            ca_certificates,
            known_hosts,
            insecure,
            lfs,
            proxy,
            no_proxy,
            plain_http,
            no_submodules: !config.settings.tools.git_submodules,
        })
    }
}

/// The repository that a chart's dependency names. It gets credentials only if the project may deploy from it.
pub(super) fn chart_repository(name: &str, config: &Config, project: &str) -> Result<Repository, SourceError> {
    let Some(found) = config.repositories.chart_repository(name, project) else { return Ok(Repository::default()) };
    let permits = |project: Arc<_>| permits_source(&project, &found.registered_as, &config.repositories).is_ok();
    let permitted = config.project(project).is_ok_and(permits);
    let repository = Remote { url: found.registered_as, kind: RepositoryType::Helm }.repository(config, project)?;
    Ok(Repository { url: found.url, credentials: repository.credentials.filter(|_| permitted), ..repository })
}

/// A revision to resolve, and the project whose credentials may be used for it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Target {
    pub project: String,
    pub revision: String,
    pub chart: String,
    tag_prefix: String,
}

impl Target {
    pub(super) fn of(source: &Source, project: &str) -> Self {
        Self {
            project: project.to_owned(),
            revision: source.target_revision.clone(),
            chart: source.chart.clone(),
            tag_prefix: source.tag_prefix.clone(),
        }
    }
}

pub(super) struct Listing {
    /// One for each target.
    pub answers: Vec<Answer>,
    pub age: Duration,
}

impl Listing {
    pub(super) fn failed(error: SourceError, targets: &[Target]) -> Self {
        Self { answers: vec![Err(error); targets.len()], age: Duration::ZERO }
    }
}

/// Resolves `targets` in one call.
pub(super) async fn list(
    servers: &dyn RepoServers,
    repository: Repository,
    targets: &[Target],
    max_age: Duration,
) -> Listing {
    let request = ResolveRequest {
        repository: Some(repository),
        targets: targets
            .iter()
            .cloned()
            .map(|Target { revision, chart, tag_prefix, .. }| repo::Target {
                revision,
                chart,
                tag_prefix,
                ..Default::default()
            })
            .collect(),
        max_age_ms: max_age.as_millis().try_into().unwrap_or(u64::MAX),
    };
    let response = match servers.resolve(request).await {
        Ok(response) => response,
        Err(error) => return Listing::failed(error, targets),
    };
    let mut outcomes = response.resolutions.into_iter().map(|resolution| resolution.outcome);
    let answers = targets.iter().map(|_| match outcomes.next().flatten() {
        Some(Outcome::Revision(revision)) => Ok(revision),
        Some(Outcome::Failure(failure)) => Err(failure.into()),
        None => Err(SourceError::away("the repo-server gave no answer for this revision")),
    });
    Listing { answers: answers.collect(), age: Duration::from_millis(response.listing_age_ms).min(max_age) }
}
