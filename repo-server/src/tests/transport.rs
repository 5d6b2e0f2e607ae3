use std::sync::Arc;

use argosy_proto::repo::Credentials;
use argosy_testbed::Link;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use super::*;

pub(super) fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, "authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

pub(super) fn issue(authority: &CertifiedIssuer<KeyPair>, name: &str) -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new([name.into()]).unwrap().signed_by(&key, authority).unwrap(), key)
}

/// Puts TLS that demands a client certificate in front of a loopback port.
pub(super) async fn terminate_tls(authority: &CertifiedIssuer<'_, KeyPair>, target: u16) -> u16 {
    let (certificate, key) = issue(authority, "127.0.0.1");
    #[expect(deprecated, reason = "ring is the workspace's provider")]
    let provider = Arc::new(crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let config = builder.with_client_cert_verifier(clients).with_single_cert(vec![certificate.into()], key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut client = handshake.await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", target)).await?).await
            });
        }
    });
    port
}

#[tokio::test]
async fn https_takes_a_private_authority_and_a_client_certificate() {
    let bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    let authority = authority();
    let url = format!("https://127.0.0.1:{}/config.git", terminate_tls(&authority, bench.server.port()).await);
    let (certificate, key) = issue(&authority, "robot");
    let credentials = Credentials {
        tls_client_certificate: certificate.pem(),
        tls_client_key: key.serialize_pem(),
        ..Default::default()
    };
    let untrusted = Repository { url, credentials: Some(credentials), ..Repository::default() };
    let trusted = Repository { ca_certificates: authority.pem(), ..untrusted.clone() };
    let request = |repository| RenderRequest { repository: Some(repository), ..bench.request(json!({})) };

    assert_eq!(bench.send(request(trusted.clone())).await.unwrap().names(), "a");
    assert_eq!(bench.send(request(Repository { insecure: true, ..untrusted.clone() })).await.unwrap().names(), "a");
    bench.assert_refused(request(untrusted), &["certificate"]).await;
    assert!(bench.send(request(Repository { credentials: None, ..trusted })).await.is_err());
}

#[tokio::test]
async fn a_proxy_is_used_unless_the_host_is_exempt() {
    let bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
    let direct = Link::to(bench.server.port()).unwrap();
    direct.cut();
    // The git server answers a request for any host, as a proxy would.
    let proxied = Repository {
        url: format!("http://127.0.0.1:{}/config.git", direct.port()),
        proxy: format!("http://127.0.0.1:{}", bench.server.port()),
        ..Repository::default()
    };
    assert!(bench.resolve(proxied.clone(), "main", 0).await.is_ok());
    assert!(bench.resolve(Repository { no_proxy: "127.0.0.1".into(), ..proxied }, "main", 0).await.is_err());
}
