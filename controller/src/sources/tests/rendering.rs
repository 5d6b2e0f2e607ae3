//! Rendering over real gRPC, against repo-servers that answer from the request alone.

use std::sync::Arc;

use argosy_model::project::{Project, Projects};
use argosy_model::source::Source;
use argosy_proto::repo::render_response::Part;
use argosy_proto::repo::repo_server_server::{RepoServer, RepoServerServer};
use argosy_proto::repo::{
    BrowseRequest, BrowseResponse, CapabilitiesNeeded, ChartRepositoriesNeeded, Failure, RenderRequest, RenderResponse,
    ResolveRequest, ResolveResponse, Summary,
};
use argosy_service::Dialer;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::{URL, config, repositories, source};
use crate::sources::{RenderInput, Rendered, SourceError, Sources};

const LARGE: usize = 5 << 20;

/// The revision says what to answer.
#[derive(Default)]
struct Scripted(Mutex<Vec<RenderRequest>>);

#[tonic::async_trait]
impl RepoServer for Scripted {
    type BrowseStream = futures::stream::Empty<Result<BrowseResponse, Status>>;

    async fn browse(&self, _: Request<BrowseRequest>) -> Result<Response<Self::BrowseStream>, Status> {
        panic!("only generators browse")
    }

    type RenderStream = BoxStream<'static, Result<RenderResponse, Status>>;

    async fn resolve(&self, _: Request<ResolveRequest>) -> Result<Response<ResolveResponse>, Status> {
        Err(Status::unimplemented("renders only"))
    }

    async fn render(&self, request: Request<RenderRequest>) -> Result<Response<Self::RenderStream>, Status> {
        let request = request.into_inner();
        self.0.lock().push(request.clone());
        let revision = request.revision.as_str();
        let text = if revision == "large" { "x".repeat(LARGE) } else { revision.to_owned() };
        let manifests = Bytes::from(format!("\"{text}\"\n{{}}\n"));
        let digest = Bytes::copy_from_slice(blake3::hash(&manifests).as_bytes());
        let unsent = digest == request.known_digest || revision == "cut short";
        let (size, uses_capabilities) = (manifests.len() as u64, revision == "chart");
        let first = match revision {
            "broken" => Part::Failure(Failure { message: "a.yaml: line 3".into(), outage: false }),
            "chart" if request.capabilities.is_none() => Part::CapabilitiesNeeded(CapabilitiesNeeded {}),
            "umbrella" if request.chart_repositories.is_empty() => {
                Part::ChartRepositoriesNeeded(ChartRepositoriesNeeded { names: vec![URL.into(), "@absent".into()] })
            }
            _ => Part::Summary(Summary {
                digest,
                source_type: "Directory".into(),
                uses_capabilities,
                size,
                footprint: vec![7],
            }),
        };
        let rest = if matches!(first, Part::Summary(_)) && !unsent { manifests } else { Bytes::new() };
        let messages = std::iter::once(first.into()).chain(RenderResponse::chunks(rest));
        Ok(Response::new(futures::stream::iter(messages.map(Ok)).boxed()))
    }
}

struct Server {
    address: String,
    script: Arc<Scripted>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (script, stop) = (Arc::new(Scripted::default()), CancellationToken::new());
        let serving = tonic::transport::Server::builder()
            .add_service(RepoServerServer::from_arc(script.clone()))
            .serve_with_incoming_shutdown(TcpListenerStream::new(listener), stop.clone().cancelled_owned());
        Self { address, script, stop, task: tokio::spawn(async { serving.await.unwrap() }) }
    }

    async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap();
    }

    fn requests(&self) -> Vec<RenderRequest> {
        std::mem::take(&mut self.script.0.lock())
    }
}

fn client(servers: &[&Server]) -> Sources {
    let (_, config) = watch::channel(config(|config| config.repositories = repositories(&[("password", "word")])));
    let addresses = servers.iter().map(|server| server.address.clone()).collect();
    Sources::new(addresses, Dialer::default(), config, CancellationToken::new())
}

/// Each source is at its target revision.
async fn render(client: &Sources, sources: &[Source], previous: Option<&Rendered>) -> Result<Rendered, SourceError> {
    let revisions: Vec<String> = sources.iter().map(|source| source.target_revision.clone()).collect();
    let input = RenderInput {
        app_name: "app",
        instance_name: "team_app",
        project: "default",
        destination_namespace: "web",
        sources,
        revisions: &revisions,
        kube_version: "1.34",
        api_versions: &["v1".to_owned()],
        hard: false,
    };
    client.render(input, previous).await
}

#[tokio::test]
async fn manifests_of_any_size_arrive_whole_and_are_held_once() {
    let server = Server::start().await;
    let (client, sources) = (client(&[&server]), [source("large")]);
    let first = render(&client, &sources, None).await.unwrap();
    let manifests = &first.sources[0].manifests;
    assert_eq!(manifests.iter().map(Bytes::len).collect::<Vec<_>>(), [LARGE + 2, 2]);
    for previous in [None, Some(&first)] {
        assert!(Arc::ptr_eq(manifests, &render(&client, &sources, previous).await.unwrap().sources[0].manifests));
    }
    assert_eq!(server.requests()[2].known_digest, first.sources[0].digest[..]);
    assert_eq!(render(&client, &[source("b")], Some(&first)).await.unwrap().sources[0].manifests[0], "\"b\"");
}

#[tokio::test]
async fn capabilities_are_sent_only_where_they_are_needed() {
    let server = Server::start().await;
    let client = client(&[&server]);
    for (revision, expected) in [("plain", &[false, false][..]), ("chart", &[false, true, true])] {
        let first = render(&client, &[source(revision)], None).await.unwrap();
        render(&client, &[source(revision)], Some(&first)).await.unwrap();
        assert_eq!(
            server.requests().iter().map(|request| request.capabilities.is_some()).collect::<Vec<_>>(),
            expected
        );
    }
}

#[tokio::test]
async fn a_source_with_only_a_ref_is_passed_to_the_others_and_renders_nothing() {
    let server = Server::start().await;
    let client = client(&[&server]);
    let values = Source { reference: "values".into(), path: String::new(), ..source("v") };
    let rendered = render(&client, &[values.clone(), source("a")], None).await.unwrap();
    assert_eq!(rendered.sources.iter().map(|source| source.manifests.len()).collect::<Vec<_>>(), [0, 2]);
    assert_eq!(*rendered.footprint, [7]);
    let [request] = &server.requests()[..] else { panic!("one render was expected") };
    assert_eq!((&*request.refs[0].name, &*request.refs[0].revision), ("values", "v"));
    assert_eq!(request.refs[0].repository.as_ref().unwrap().credentials.as_ref().unwrap().password, "word");

    let error = render(&client, &[values.clone(), values], None).await.err().unwrap();
    assert!(error.message.contains("more than one source"));
}

#[tokio::test]
async fn a_failure_or_a_partial_reply_gives_no_manifests() {
    let servers = [&Server::start().await, &Server::start().await];
    let client = client(&servers);
    assert_eq!(render(&client, &[source("broken")], None).await.err(), Some(SourceError::permanent("a.yaml: line 3")));
    assert_eq!(servers.iter().flat_map(|server| server.requests()).count(), 1);
    assert!(render(&client, &[source("cut short")], None).await.err().unwrap().outage);
}

#[tokio::test]
async fn shards_agree_on_a_replica_and_fall_back_to_the_next() {
    let (one, two) = (Server::start().await, Server::start().await);
    let (shard, sources) = (client(&[&one, &two]), [source("a")]);
    for client in [&shard, &client(&[&two, &one])] {
        render(client, &sources, None).await.unwrap();
    }
    let (chosen, spare) = if one.script.0.lock().is_empty() { (two, one) } else { (one, two) };
    assert_eq!((chosen.requests().len(), spare.requests().len()), (2, 0));

    chosen.stop().await;
    render(&shard, &sources, None).await.unwrap();
    spare.stop().await;
    let error = render(&shard, &sources, None).await.err().unwrap();
    assert!(error.outage && error.message.contains("no repo-server"), "{error}");
}

#[tokio::test]
async fn a_grpc_error_while_resolving_is_an_outage() {
    let server = Server::start().await;
    let (client, sources) = (client(&[&server]), [source("a")]);
    let worker = tokio::spawn(async move {
        render(&client, &sources, None).await.unwrap();
        let following = client.follow("default", &sources, Arc::new(drop));
        [following.revisions(false).await, client.resolve("default", &sources, &[]).await]
    });
    assert!(worker.await.unwrap().into_iter().all(|answer| answer.unwrap_err().outage));
}

#[tokio::test]
async fn a_dependency_gets_credentials_only_if_the_project_permits_its_repository() {
    let server = Server::start().await;
    for (permitted, password) in [("*", Some("word")), ("https://git.example/other", None)] {
        let mut project = Project { name: "default".into(), ..Project::default() };
        project.spec.source_repos = vec![permitted.into()];
        let (_, config) = watch::channel(config(|config| {
            config.repositories = repositories(&[("password", "word")]);
            config.projects = Projects::new([&project], &[]).into();
        }));
        let client = Sources::new(vec![server.address.clone()], Dialer::default(), config, CancellationToken::new());
        render(&client, &[source("umbrella")], None).await.unwrap();
        let sent = server.requests().remove(1).chart_repositories;
        assert_eq!(sent[URL].credentials.as_ref().map(|login| login.password.as_str()), password);
        assert_eq!((sent[URL].url.as_str(), sent["@absent"].url.as_str()), (URL, ""));
    }
}
