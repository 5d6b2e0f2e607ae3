use std::{fs, net::SocketAddr, os::unix::fs::symlink, path::Path};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{Dialer, Readiness, Role, Service, ServiceOptions, TlsOptions};

struct Running {
    grpc: String,
    http: SocketAddr,
    readiness: Readiness,
    shutdown: CancellationToken,
    task: JoinHandle<anyhow::Result<()>>,
}

fn on_free_ports(tls: TlsOptions) -> ServiceOptions {
    let any = "127.0.0.1:0".parse().ok();
    ServiceOptions { listen: any, http_listen: any, tls, ..Default::default() }
}

async fn run(tls: TlsOptions) -> Running {
    let shutdown = CancellationToken::new();
    let service = Service::bind(Role::Controller, &on_free_ports(tls), shutdown.clone()).await.unwrap();
    let (grpc, http) = (service.advertised().to_owned(), service.http_address().unwrap());
    let (readiness, stop) = (service.readiness(), service.shutdown());
    let extra = axum::Router::new().route("/extra", axum::routing::get("more"));
    let task = tokio::spawn(service.run(Routes::default(), extra, async move {
        stop.cancelled().await;
        Ok(())
    }));
    Running { grpc, http, readiness, shutdown, task }
}

async fn get(address: SocketAddr, path: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

async fn answers(server: &Running, caller: &TlsOptions) -> bool {
    let channel = Dialer::new(caller).unwrap().channel(&server.grpc).unwrap();
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.is_ok()
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn identity(
    stem: &Path,
    name: &str,
    signer: &CertifiedIssuer<KeyPair>,
    trusted: &CertifiedIssuer<KeyPair>,
) -> TlsOptions {
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, signer).unwrap();
    let write = |extension, pem: String| {
        let path = stem.with_extension(extension);
        fs::write(&path, pem).unwrap();
        Some(path)
    };
    TlsOptions {
        tls_cert: write("crt", cert.pem()),
        tls_key: write("key", key.serialize_pem()),
        tls_ca: write("ca", trusted.pem()),
    }
}

#[tokio::test]
async fn probes_follow_readiness() {
    prometheus::register_int_counter!("argosy_test_total", "A test").unwrap().inc();
    let server = run(TlsOptions::default()).await;
    assert!(get(server.http, "/healthz").await.contains("200 OK"));
    assert!(get(server.http, "/readyz").await.contains("503"));
    server.readiness.set(true);
    assert!(get(server.http, "/readyz").await.contains("200 OK"));
    assert!(get(server.http, "/metrics").await.contains("argosy_test_total 1"));
    assert!(get(server.http, "/extra").await.ends_with("more"));
}

#[tokio::test]
async fn an_open_stream_does_not_hold_up_the_stop() {
    let server = run(TlsOptions::default()).await;
    server.readiness.set(true);
    let mut client = HealthClient::new(Dialer::default().channel(&server.grpc).unwrap());
    let mut statuses = client.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    server.shutdown.cancel();
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    server.task.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stuck_main_loop_does_not_hold_up_the_stop() {
    let shutdown = CancellationToken::new();
    let service = Service::bind(Role::Controller, &on_free_ports(TlsOptions::default()), shutdown.clone()).await;
    shutdown.cancel();
    let outcome = service.unwrap().run(Routes::default(), axum::Router::new(), std::future::pending()).await;
    assert!(outcome.unwrap_err().to_string().contains("did not wind down"));
}

#[tokio::test]
async fn plain_text_stays_on_loopback() {
    let options = ServiceOptions { listen: "0.0.0.0:0".parse().ok(), ..Default::default() };
    let error = Service::bind(Role::RepoServer, &options, CancellationToken::new()).await.unwrap_err();
    assert!(error.to_string().contains("--insecure"), "{error}");
}

#[tokio::test]
async fn both_sides_need_the_name_and_the_authority() {
    let folder = tempfile::tempdir().unwrap();
    let (ours, theirs) = (authority(), authority());
    let member = identity(&folder.path().join("member"), "argosy", &ours, &ours);
    let misnamed = identity(&folder.path().join("misnamed"), "other", &ours, &ours);
    let foreign = identity(&folder.path().join("foreign"), "argosy", &theirs, &ours);

    let server = run(member.clone()).await;
    assert!(answers(&server, &member).await);
    for stranger in [misnamed, foreign, TlsOptions::default()] {
        assert!(!answers(&server, &stranger).await, "admitted {stranger:?}");
        assert!(!answers(&run(stranger.clone()).await, &member).await, "trusted {stranger:?}");
    }
}

#[tokio::test]
async fn renewed_certificates_need_no_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (authority(), authority());
    let server = run(identity(&folder.path().join("server"), "argosy", &old, &old)).await;
    let caller = identity(&folder.path().join("caller"), "argosy", &new, &new);
    assert!(!answers(&server, &caller).await);
    let renewed = identity(&folder.path().join("server"), "argosy", &new, &new);
    assert!(answers(&server, &caller).await);
    fs::write(renewed.tls_key.unwrap(), "half written").unwrap();
    assert!(answers(&server, &caller).await);
}

/// As a kubelet writes a Secret: each file is a link through `..data`, a link that is swapped in one step.
fn mount(volume: &Path, version: &str, signer: &CertifiedIssuer<KeyPair>) -> TlsOptions {
    fs::create_dir_all(volume.join(version)).unwrap();
    identity(&volume.join(version).join("tls"), "argosy", signer, signer);
    symlink(version, volume.join("..next")).unwrap();
    fs::rename(volume.join("..next"), volume.join("..data")).unwrap();
    let [tls_cert, tls_key, tls_ca] = ["tls.crt", "tls.key", "tls.ca"].map(|name| {
        if !volume.join(name).exists() {
            symlink(Path::new("..data").join(name), volume.join(name)).unwrap();
        }
        Some(volume.join(name))
    });
    TlsOptions { tls_cert, tls_key, tls_ca }
}

#[tokio::test]
async fn both_sides_follow_a_mounted_secret_to_a_new_authority() {
    let folder = tempfile::tempdir().unwrap();
    let ([server_volume, client_volume], [old, new]) =
        (["server", "client"].map(|name| folder.path().join(name)), [authority(), authority()]);
    let server = run(mount(&server_volume, "..1", &old)).await;
    let dialer = Dialer::new(&mount(&client_volume, "..1", &old)).unwrap();
    let connect = || HealthClient::new(dialer.channel(&server.grpc).unwrap());
    let mut established = connect();
    established.check(HealthCheckRequest::default()).await.unwrap();

    mount(&server_volume, "..2", &new);
    let mut retrying = connect();
    retrying.check(HealthCheckRequest::default()).await.unwrap_err();
    established.check(HealthCheckRequest::default()).await.unwrap();

    mount(&client_volume, "..2", &new);
    retrying.check(HealthCheckRequest::default()).await.unwrap();
    assert!(!answers(&server, &identity(&folder.path().join("former"), "argosy", &old, &new)).await);
}

#[test]
fn partial_tls_flags_are_refused() {
    let options = TlsOptions { tls_cert: Some("a.crt".into()), ..Default::default() };
    assert!(Dialer::new(&options).unwrap_err().to_string().contains("all of"));
}
