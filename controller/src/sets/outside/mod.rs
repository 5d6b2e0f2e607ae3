//! Runs queries against the real world, and notes what each has read.

mod git;
mod referents;
mod web;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use argosy_generators::{Asker, GitQuery, GitRevision, Notes, Outside, Query, Request, fetch};
use argosy_kubernetes::control::Config;
use argosy_kubernetes::{Client, Resource};
use argosy_model::application::AppKey;
use argosy_model::repository::Access;
use argosy_model::resource::split_api_version;
use argosy_model::secret::Secret;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
pub use git::Git;
pub(super) use git::Redirected;
use parking_lot::Mutex;
use referents::{Content, Kind, Referent};
pub(super) use referents::{Referents, secrets};
use serde_json::Value;
use tokio::sync::OnceCell;
pub(super) use web::Web;

use super::Sets;
use super::memory::Run;

const QUERIES_AT_ONCE: usize = 8;

/// Something that an answer rests on, and what it was then.
pub(super) struct Dependency(Read);

enum Read {
    Object(Arc<Referent>, Content),
    Repository(GitRevision, Box<Result<Access, String>>),
}

impl Dependency {
    pub(super) fn has_changed(&self, config: &Config) -> bool {
        match &self.0 {
            Read::Object(referent, seen) => referent.differs_from(seen),
            Read::Repository(at, seen) => git::access(at, config) != **seen,
        }
    }
}

/// The queries of one set that run together.
pub(super) struct Round<'a> {
    pub(super) set: &'a AppKey,
    pub(super) config: &'a Config,
    pub(super) sets: &'a Sets,
    /// `None` suits only those that read nothing from it.
    pub(super) control: Option<&'a Client>,
    pub(super) git: &'a dyn Git,
}

/// A revision is resolved once in a round, so that all its queries see one commit.
type Commits = Mutex<HashMap<GitRevision, Arc<OnceCell<Result<String, String>>>>>;

impl Round<'_> {
    pub(super) async fn run(&self, queries: Vec<(Query, Notes)>) -> Vec<Run> {
        let commits = Commits::default();
        let runs: Vec<_> = queries.into_iter().map(|(query, notes)| self.one(query, notes, &commits).boxed()).collect();
        stream::iter(runs).buffer_unordered(QUERIES_AT_ONCE).collect().await
    }

    async fn one(&self, query: Query, mut notes: Notes, commits: &Commits) -> Run {
        let outside = Reader { round: self, commits, read: Mutex::default() };
        let (control_namespace, settings) = (&self.config.namespace, &self.config.settings.sets);
        let outcome =
            fetch(&query, Asker { set: self.set, control_namespace, settings, outside: &outside }, &mut notes).await;
        Run { query, outcome, notes, dependencies: outside.read.into_inner() }
    }
}

struct Reader<'a> {
    round: &'a Round<'a>,
    commits: &'a Commits,
    read: Mutex<Vec<Dependency>>,
}

impl Reader<'_> {
    fn control(&self) -> Result<&Client, String> {
        self.round.control.ok_or_else(|| "there is no control cluster".to_owned())
    }

    async fn object(&self, kind: Kind, namespace: &str, name: &str) -> Content {
        let key = AppKey { namespace: namespace.to_owned(), name: name.to_owned() };
        let referent = self.round.sets.referents.follow(self.control()?, kind, key);
        let content = referent.read().await;
        self.read.lock().push(Dependency(Read::Object(referent, content.clone())));
        content
    }
}

impl Outside for Reader<'_> {
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>> {
        self.read.lock().push(Dependency(Read::Repository(at.clone(), git::access(at, self.round.config).into())));
        let commit = self.commits.lock().entry(at.clone()).or_default().clone();
        Box::pin(async move { commit.get_or_init(|| self.round.git.resolve(at)).await.clone() })
    }

    fn browse<'a>(
        &'a self,
        query: &'a GitQuery,
        commit: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(String, Bytes)>, String>> {
        let found = self.round.git.browse(&query.at, git::request(query, commit));
        Box::pin(async move { Ok(found.await?.into_iter().map(|found| (found.path, found.content)).collect()) })
    }

    fn secret<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<Secret, String>> {
        Box::pin(self.object(Kind::Secret, namespace, name))
    }

    fn config_map<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<BTreeMap<String, String>, String>> {
        Box::pin(async move { Ok(self.object(Kind::ConfigMap, namespace, name).await?.data) })
    }

    fn list<'a>(&'a self, api_version: &'a str, plural: &'a str) -> BoxFuture<'a, Result<Vec<Value>, String>> {
        Box::pin(async move {
            let (group, version) = split_api_version(api_version);
            let resource = Resource::new(group, version, plural, plural, true);
            let pages = self.control()?.list(&resource, Some(&self.round.config.namespace), None);
            let pages: Vec<_> =
                pages.try_collect().await.map_err(|error| format!("cannot list {resource}: {error}"))?;
            let items = pages.iter().flat_map(|page| &page.items);
            items.map(|json| serde_json::from_slice(json).map_err(|error| error.to_string())).collect()
        })
    }

    fn send(&self, request: Request) -> BoxFuture<'_, Result<http::Response<Bytes>, String>> {
        Box::pin(self.round.sets.web.send(request))
    }
}
