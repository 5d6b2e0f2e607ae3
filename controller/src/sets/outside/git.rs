//! Git, as generators read it.

use argosy_generators::{GitQuery, GitRevision, Globbing};
use argosy_kubernetes::control::Config;
use argosy_model::application::Application;
use argosy_model::repository::Access;
use argosy_model::source::Source;
use argosy_proto::repo::{self, BrowseRequest, Found};
use futures::future::BoxFuture;

use crate::one_shot::OneShot;
use crate::shard::Shard;

pub trait Git: Sync {
    /// The commit that a revision stands for now.
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>>;
    /// The request names no repository.
    fn browse<'a>(&'a self, at: &'a GitRevision, request: BrowseRequest) -> BoxFuture<'a, Result<Vec<Found>, String>>;
}

impl Git for Shard {
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move {
            access(at, &self.config.borrow())?;
            let commits =
                self.sources.resolve(&at.project, &[source(at)], &[]).await.map_err(|error| error.to_string())?;
            Ok(commits.concat())
        })
    }

    fn browse<'a>(&'a self, at: &'a GitRevision, request: BrowseRequest) -> BoxFuture<'a, Result<Vec<Found>, String>> {
        Box::pin(async move {
            self.sources.browse(&at.project, &source(at), request).await.map_err(|error| error.to_string())
        })
    }
}

/// For a command, which may point a generator at another revision.
pub(in crate::sets) struct Redirected<'a> {
    pub(in crate::sets) fleet: &'a OneShot,
    pub(in crate::sets) redirect: &'a (dyn Fn(&mut Source) + Sync),
}

impl Git for Redirected<'_> {
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move {
            access(at, &self.fleet.config)?;
            let mut source = source(at);
            (self.redirect)(&mut source);
            self.fleet.resolve(&at.project, &source).await.map_err(|error| error.to_string())
        })
    }

    fn browse<'a>(&'a self, at: &'a GitRevision, request: BrowseRequest) -> BoxFuture<'a, Result<Vec<Found>, String>> {
        Box::pin(async move {
            self.fleet.sources.browse(&at.project, &source(at), request).await.map_err(|error| error.to_string())
        })
    }
}

fn source(at: &GitRevision) -> Source {
    Source { repo_url: at.url.clone(), target_revision: at.revision.clone(), ..Source::default() }
}

/// All that the configuration says about reading this repository.
pub(super) fn access(at: &GitRevision, config: &Config) -> Result<Access, String> {
    if !at.project.is_empty() {
        let project = config.project(&at.project).map_err(|error| error.to_string())?;
        let mut reader = Application::default();
        reader.spec.source = Some(source(at));
        argosy_engine::project::unsupported(&project, &reader).map_or(Ok(()), Err)?;
    }
    config.repositories.access(&at.url, &at.project).map_err(|error| error.to_string())
}

pub(super) fn request(query: &GitQuery, commit: &str) -> BrowseRequest {
    let globbing = match query.globbing {
        Globbing::Folders { .. } => repo::Globbing::Folders,
        Globbing::Pathspec => repo::Globbing::Pathspec,
        Globbing::Doublestar => repo::Globbing::Doublestar,
    };
    BrowseRequest {
        repository: None,
        commit: commit.to_owned(),
        globbing: globbing.into(),
        include: query.include.clone(),
        exclude: query.exclude.clone(),
        hidden_folders: query.globbing == Globbing::Folders { hidden: true },
    }
}
