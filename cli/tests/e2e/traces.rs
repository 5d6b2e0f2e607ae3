//! OpenTelemetry traces, sent to a collector on loopback.

use std::sync::{Arc, Mutex};

use argosy_testbed::Port;
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value},
    trace::v1::Span,
};
use tokio::runtime::Runtime;
use tonic::{
    Request, Response, Status,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::world::*;

const RENDER: &str = "argosy.repo.v1.RepoServer/Render";

/// Each span with the name of its service.
#[derive(Clone, Default)]
struct Received(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Received {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let service = attribute(&batch.resource.unwrap().attributes, "service.name");
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().unwrap().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

struct Collector {
    received: Received,
    port: u16,
    _runtime: Runtime,
}

impl Collector {
    fn start(mut server: Server) -> Self {
        let (runtime, received) = (Runtime::new().unwrap(), Received::default());
        let _entered = runtime.enter();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = incoming.local_addr().unwrap().port();
        runtime.spawn(server.add_service(TraceServiceServer::new(received.clone())).serve_with_incoming(incoming));
        Self { received, port, _runtime: runtime }
    }

    fn spans(&self, service: &str, name: &str) -> Vec<Span> {
        let all = self.received.0.lock().unwrap();
        all.iter().filter(|(from, span)| from == service && span.name == name).map(|(_, span)| span.clone()).collect()
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|each| each.key == key).and_then(|each| each.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => text,
        other => panic!("{key} is {other:?}"),
    }
}

fn start_and_sync(variables: &[(&str, &str)]) -> (World, App) {
    let mut w = World::new();
    w.fleet.environment.extend(variables.iter().map(|&(name, value)| (name.to_owned(), value.into())));
    let commit = w.commit(files! {"web/a.yaml" => secret("a", json!({"password": "hunter2"}))});
    w.start();
    let app = w.auto_app("web");
    app.until_synced_to(&commit);
    (w, app)
}

#[test]
fn each_refresh_is_a_trace_that_reaches_into_the_repo_server() {
    let collector = Collector::start(Server::builder());
    let url = format!("http://127.0.0.1:{}", collector.port);
    // No batch is due within the test, so all that arrives was sent by a service as it stopped.
    let (w, app) = start_and_sync(&[("ARGOSY_OTLP_ENDPOINT", &url), ("OTEL_BSP_SCHEDULE_DELAY", "3600000")]);
    app.refresh_as("hard");
    w.fleet.services().iter().rev().for_each(|service| assert!(service.terminate().unwrap().success()));

    let refreshes = collector.spans("argosy-controller", "refresh");
    let [first, requested] = ["adopted", "requested"]
        .map(|cause| refreshes.iter().find(|span| attribute(&span.attributes, "argosy.cause") == cause).unwrap());
    assert_ne!(first.trace_id, requested.trace_id);
    assert_eq!(attribute(&first.attributes, "argosy.application"), format!("{}/{}", w.control.name, app.name));
    let child = |parent: &Span, service| {
        let is_child = |span: &Span| span.parent_span_id == parent.span_id && span.trace_id == parent.trace_id;
        collector.spans(service, RENDER).into_iter().find(is_child).unwrap()
    };
    child(&child(requested, "argosy-controller"), "argosy-repo-server");
    assert!(refreshes.iter().all(|span| span.parent_span_id.is_empty()));
    assert!(!format!("{:?}", collector.received.0.lock().unwrap()).contains("hunter2"));
}

#[test]
fn the_standard_variables_name_the_collector_its_authority_and_the_service() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, identity.cert.pem()).unwrap();
    let tls =
        ServerTlsConfig::new().identity(Identity::from_pem(identity.cert.pem(), identity.signing_key.serialize_pem()));
    let collector = Collector::start(Server::builder().tls_config(tls).unwrap());
    let _running = start_and_sync(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("https://127.0.0.1:{}", collector.port)),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", authority.path().to_str().unwrap()),
        ("OTEL_SERVICE_NAME", "gitops"),
        ("OTEL_BSP_SCHEDULE_DELAY", "100"),
    ]);
    until("a refresh has arrived", || !collector.spans("gitops", "refresh").is_empty());
}

#[test]
fn a_collector_that_is_away_or_speaks_another_protocol_costs_only_a_warning() {
    let closed = Port::reserve().unwrap();
    for (protocol, warning) in [("grpc", "cannot send traces"), ("http/protobuf", "only grpc is supported")] {
        let (w, _) = start_and_sync(&[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{closed}")),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_BSP_SCHEDULE_DELAY", "100"),
        ]);
        let shard = &w.fleet.shards()[0];
        until("the shard has warned", || shard.log().contains(warning));
        assert!(shard.terminate().unwrap().success());
        assert_eq!(shard.log().matches(warning).count(), 1);
    }
}
