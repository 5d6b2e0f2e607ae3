//! Sends spans to an OTLP collector over gRPC.

use std::{
    env, fs,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::EnvResourceDetector,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};
use rustls::RootCertStore;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::Role;

const FLUSH_LIMIT: Duration = Duration::from_secs(2);

static TRACING: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

#[derive(clap::Args, Clone, Debug, Default)]
pub struct TraceOptions {
    /// Send traces to this OTLP/gRPC collector, such as http://collector:4317 [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, env = "ARGOSY_OTLP_ENDPOINT", value_name = "URL", value_parser = url)]
    pub otlp_endpoint: Option<String>,
}

fn url(text: &str) -> Result<String, &'static str> {
    let is_web = text.parse::<http::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
    is_web.then(|| text.to_owned()).ok_or("expected http://HOST:PORT or https://HOST:PORT")
}

impl TraceOptions {
    pub(crate) fn init(&self, role: Role) -> anyhow::Result<()> {
        let is = |name, value| env::var(name).is_ok_and(|given| given.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(());
        }
        match &self.otlp_endpoint {
            Some(endpoint) => start(role, Some(endpoint)).context("--otlp-endpoint")?,
            // A platform may set these variables in every Pod, so they must not keep one from starting.
            None if setting("ENDPOINT").is_some() => {
                start(role, None).unwrap_or_else(|error| tracing::warn!("sending no traces: {error:#}"));
            }
            None => {}
        }
        Ok(())
    }
}

pub(super) fn tracer() -> Option<&'static SdkTracer> {
    TRACING.get().map(|(_, tracer)| tracer)
}

/// Sends the spans that are still waiting for their batch.
pub(crate) async fn flush() {
    if let Some((provider, _)) = TRACING.get() {
        tokio::task::spawn_blocking(|| provider.shutdown_with_timeout(FLUSH_LIMIT)).await.ok();
    }
}

/// A standard variable of the exporter. The one for traces wins over the one for all signals.
fn setting(name: &str) -> Option<String> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
    names.iter().flat_map(env::var).find(|value| !value.is_empty())
}

fn start(role: Role, endpoint: Option<&str>) -> anyhow::Result<()> {
    let mut exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().with_tls_config(tls()?);
    if let Some(endpoint) = endpoint {
        exporter = exporter.with_endpoint(endpoint);
    } else if let Some(protocol) = setting("PROTOCOL") {
        ensure!(protocol == "grpc", "OTEL_EXPORTER_OTLP_PROTOCOL is {protocol:?}, and only grpc is supported");
    }
    let mut resource = Resource::builder_empty()
        .with_service_name(format!("argosy-{}", role.name()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(EnvResourceDetector::new()));
    if let Some(name) = env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty()) {
        resource = resource.with_service_name(name);
    }
    let exporter = Reporting { exporter: exporter.build()?, is_failing: AtomicBool::new(false) };
    let provider = SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
    let tracer = provider.tracer("argosy");
    TRACING.get_or_init(|| (provider, tracer));
    Ok(())
}

/// The exporter does not read the standard variables for certificates itself.
fn tls() -> anyhow::Result<ClientTlsConfig> {
    let file = |name| setting(name).map(|path| fs::read(&path).context(format!("cannot read {path}"))).transpose();
    let mut tls = ClientTlsConfig::new();
    let (certificate, key) = (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?);
    ensure!(
        certificate.is_some() == key.is_some(),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY go together"
    );
    if let Some((certificate, key)) = certificate.zip(key) {
        tls = tls.identity(Identity::from_pem(certificate, key));
    }
    Ok(match file("CERTIFICATE")? {
        Some(authorities) => tls.ca_certificate(Certificate::from_pem(authorities)),
        None => {
            let mut system = RootCertStore::empty();
            system.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            tls.trust_anchors(system.roots)
        }
    })
}

/// Logs a failure when it begins, not with each batch.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(outcome.is_err(), Ordering::Relaxed), &outcome) {
            tracing::warn!(%error, "cannot send traces");
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
