//! Mutual TLS between services.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::{ParsedCertificate, WebPkiClientVerifier},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

/// The DNS name in every peer's certificate. A CA that also signs for others thus admits only Argosy.
const PEER_NAME: &str = "argosy";

#[derive(clap::Args, Clone, Debug, Default)]
pub struct TlsOptions {
    /// PEM certificate for mutual TLS between services; it must have the DNS name "argosy"
    #[arg(long, env = "ARGOSY_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// PEM private key of --tls-cert
    #[arg(long, env = "ARGOSY_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// PEM certificates of the authorities that sign peers' certificates
    #[arg(long, env = "ARGOSY_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
}

impl TlsOptions {
    pub(crate) fn load(&self) -> anyhow::Result<Option<Arc<Tls>>> {
        let files = match (self.tls_cert.clone(), self.tls_key.clone(), self.tls_ca.clone()) {
            (Some(cert), Some(key), Some(ca)) => Files { cert, key, ca },
            (None, None, None) => return Ok(None),
            _ => bail!("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca"),
        };
        Ok(Some(Arc::new(Tls { last_good: Mutex::new(files.read()?), files })))
    }
}

#[derive(Debug)]
struct Files {
    cert: PathBuf,
    key: PathBuf,
    ca: PathBuf,
}

#[derive(Clone, Debug)]
struct Configs {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Files {
    fn read(&self) -> anyhow::Result<Configs> {
        let chain = certificates(&self.cert).with_context(|| format!("--tls-cert {}", self.cert.display()))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .ok()
            .with_context(|| format!("--tls-key {}: cannot read a PEM private key", self.key.display()))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            certificates(&self.ca).with_context(|| format!("--tls-ca {}", self.ca.display()))?,
        );
        let roots = Arc::new(roots);

        let provider = crate::crypto_provider();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain.clone(), key.clone_key())
            .context("--tls-key does not go with --tls-cert")?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        server.alpn_protocols = vec![b"h2".to_vec()];
        client.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Configs { client: Arc::new(client), server: Arc::new(server) })
    }
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "no PEM certificate in the file");
    Ok(certificates)
}

#[derive(Debug)]
pub(crate) struct Tls {
    files: Files,
    last_good: Mutex<Configs>,
}

impl Tls {
    /// Connections are few and long, so each reads the files anew, and renewed certificates need no restart.
    fn current(&self) -> Configs {
        let fresh = self.files.read();
        let mut last_good = self.last_good.lock();
        match fresh {
            Ok(fresh) => *last_good = fresh,
            Err(error) => tracing::warn!("keeping the previous TLS certificates: {error:#}"),
        }
        last_good.clone()
    }

    pub(crate) async fn connect(&self, stream: TcpStream) -> io::Result<client::TlsStream<TcpStream>> {
        TlsConnector::from(self.current().client).connect(peer_name()?, stream).await
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        let stream = TlsAcceptor::from(self.current().server).accept(stream).await?;
        let peer = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let peer =
            ParsedCertificate::try_from(peer.ok_or(io::ErrorKind::PermissionDenied)?).map_err(io::Error::other)?;
        rustls::client::verify_server_name(&peer, &peer_name()?).map_err(io::Error::other)?;
        Ok(stream)
    }
}

fn peer_name() -> io::Result<ServerName<'static>> {
    ServerName::try_from(PEER_NAME).map_err(io::Error::other)
}
