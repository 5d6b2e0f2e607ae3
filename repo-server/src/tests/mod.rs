//! The service against a real git server and the real tools.

mod browse;
mod caching;
mod charts;
mod directory;
mod footprints;
mod git;
mod github_app;
mod helm;
mod kustomize;
mod lfs;
mod masking;
mod mirrors;
mod plugins;
mod registry;
mod remotes;
mod sidecars;
mod site;
mod ssh;
mod submodules;
mod transport;

use argosy_proto::repo::render_response::Part;
use argosy_proto::repo::repo_server_server::RepoServer;
use argosy_proto::repo::resolution::Outcome;
use argosy_proto::repo::{
    Application, Credentials, Failure, RenderRequest, Repository, RepositoryType, ResolveRequest, Target,
};
use argosy_testbed::{Content, GitServer, Repo, files};
use bytes::Bytes;
use futures::StreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use tonic::Request;

use crate::cache::Cache;
use crate::renderer::{Renderer, Settings};

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

type Files = Vec<(String, Content)>;

struct Bench {
    server: GitServer,
    repo: Repo,
    renderer: Renderer,
    folder: TempDir,
}

impl Bench {
    fn new(files: Files) -> Self {
        Self::with_settings(files, Settings::default())
    }

    fn with_settings(files: Files, settings: Settings) -> Self {
        let server = GitServer::start().unwrap();
        let repo = server.create("config").unwrap();
        repo.commit(files).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let renderer = Renderer::new(folder.path(), settings, Cache::new(1 << 24, None)).unwrap();
        Self { server, repo, renderer, folder }
    }

    fn commit(&self, files: Files) -> String {
        self.repo.commit(files).unwrap()
    }

    fn git(&self, arguments: &str) -> String {
        self.repo.git(&arguments.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn repository(&self) -> Repository {
        Repository { url: self.repo.url.clone(), ..Repository::default() }
    }

    async fn resolve(&self, repository: Repository, revision: &str, max_age_ms: u64) -> Result<String, Failure> {
        self.resolve_target(repository, Target { revision: revision.into(), ..Target::default() }, max_age_ms).await
    }

    async fn resolve_target(&self, repository: Repository, target: Target, max_age_ms: u64) -> Result<String, Failure> {
        let targets = vec![target];
        let request = Request::new(ResolveRequest { repository: Some(repository), targets, max_age_ms });
        match RepoServer::resolve(&self.renderer, request)
            .await
            .unwrap()
            .into_inner()
            .resolutions
            .remove(0)
            .outcome
            .unwrap()
        {
            Outcome::Revision(commit) => Ok(commit),
            Outcome::Failure(failure) => Err(failure),
        }
    }

    /// For the latest commit, and the folder `app` unless the source names another.
    fn request(&self, mut source: Value) -> RenderRequest {
        source.as_object_mut().unwrap().entry("path").or_insert("app".into());
        RenderRequest {
            repository: Some(self.repository()),
            revision: self.git("rev-parse HEAD"),
            source: source.to_string().into(),
            application: Some(application("shop")),
            ..RenderRequest::default()
        }
    }

    fn request_to(&self, repository: Repository, source: Value) -> RenderRequest {
        RenderRequest { repository: Some(repository), ..self.request(source) }
    }

    /// For the chart `shop`, or an artifact, at whatever `revision` resolves to.
    async fn request_from(
        &self,
        repository: &Repository,
        revision: &str,
        mut source: Value,
    ) -> Result<RenderRequest, Failure> {
        let chart = if repository.r#type() == RepositoryType::Helm { "shop" } else { "" };
        source["chart"] = chart.into();
        let target = Target { revision: revision.into(), chart: chart.into(), ..Target::default() };
        let revision = self.resolve_target(repository.clone(), target, 0).await?;
        Ok(RenderRequest { repository: Some(repository.clone()), revision, ..self.request(source) })
    }

    async fn render_from(&self, repository: &Repository, revision: &str, source: Value) -> Result<Answer, Failure> {
        self.send(self.request_from(repository, revision, source).await?).await
    }

    async fn parts(&self, request: RenderRequest) -> Vec<Part> {
        let stream = RepoServer::render(&self.renderer, Request::new(request)).await.unwrap().into_inner();
        stream.map(|response| response.unwrap().part.unwrap()).collect().await
    }

    async fn send(&self, request: RenderRequest) -> Result<Answer, Failure> {
        match self.parts(request).await.as_slice() {
            [Part::Failure(failure)] => Err(failure.clone()),
            [Part::Summary(_)] => Ok(Answer(Bytes::new())),
            [Part::Summary(_), Part::Chunk(lines)] => Ok(Answer(lines.clone())),
            _ => panic!("neither manifests nor a failure"),
        }
    }

    async fn render(&self, source: Value) -> Answer {
        self.send(self.request(source)).await.unwrap()
    }

    async fn assert_refused(&self, request: RenderRequest, words: &[&str]) {
        let failure = self.send(request).await.unwrap_err();
        assert!(words.iter().all(|word| failure.message.contains(word)), "{words:?} in {:?}", failure.message);
        assert!(!failure.outage && !failure.message.contains(self.folder.path().to_str().unwrap()), "{failure:?}");
    }
}

#[derive(Debug, PartialEq)]
struct Answer(Bytes);

impl Answer {
    fn objects(&self) -> Vec<Value> {
        serde_json::Deserializer::from_slice(&self.0).into_iter().map(Result::unwrap).collect()
    }

    fn names(&self) -> String {
        self.objects().iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// Answers from one cache entry share their memory.
    fn is_same_render(&self, other: &Self) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }
}

fn application(name: &str) -> Application {
    let (name, instance_name) = (name.into(), name.into());
    Application { name, instance_name, project: "default".into(), destination_namespace: "work".into() }
}

fn login(repository: Repository, password: &str) -> Repository {
    let credentials = Credentials { username: "robot".into(), password: password.into(), ..Credentials::default() };
    Repository { credentials: Some(credentials), ..repository }
}

fn with_options(mut request: RenderRequest, options: &str) -> RenderRequest {
    request.settings.insert("kustomize.buildOptions".into(), options.into());
    request
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

fn link(target: &str) -> Content {
    Content::Symlink(target.into())
}

/// A chart that makes one ConfigMap, whose `data.out` is the text of a template expression.
fn chart(folder: &str, expression: &str) -> Files {
    let name = folder.rsplit('/').next().unwrap();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}-{{ .Chart.Name }}'}";
    files! {
        format!("{folder}/Chart.yaml") => json!({"apiVersion": "v2", "name": name, "version": "1.0.0"}),
        format!("{folder}/templates/a.yaml") => format!("{head}\ndata: {{out: {{{{ {expression} | quote }}}}}}\n"),
    }
}

fn output(answer: &Answer) -> String {
    answer.objects()[0]["data"]["out"].as_str().unwrap().to_owned()
}
