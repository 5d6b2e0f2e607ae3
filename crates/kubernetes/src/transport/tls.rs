//! TLS to servers and proxies.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use kube::client::ConfigExt;
use rustls::{
    CertificateError, ClientConfig,
    client::Resumption,
    pki_types::{CertificateDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_rustls::TlsConnector;

use super::pinned::AuthoritiesOrPinned;
use crate::Error;

/// Which certificates a server may show.
#[derive(Clone)]
pub(crate) enum Trust {
    System,
    /// In DER.
    Authorities(Vec<Vec<u8>>),
    /// Read for each connection, since a cluster's authority can be rotated.
    File(PathBuf),
    Anything,
}

impl Trust {
    pub(crate) fn from_pem(pem: &[u8]) -> Option<Self> {
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
        (!authorities.is_empty()).then_some(Self::Authorities(authorities))
    }

    pub(super) async fn connector(
        &self,
        identity: Option<Arc<CertifiedKey>>,
        protocols: &[&str],
    ) -> Result<TlsConnector, Error> {
        let trust = self.clone();
        let mut config = tokio::task::spawn_blocking(move || trust.config())
            .await
            .map_err(|_| Error::unreachable("the process is stopping"))??;
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        if let Some(identity) = identity {
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        Ok(Arc::new(config).into())
    }

    fn config(self) -> Result<ClientConfig, Error> {
        // The system's authorities are many: all clusters share one copy.
        static SYSTEM: OnceLock<ClientConfig> = OnceLock::new();

        argosy_service::crypto_provider();
        let mut settings = kube::Config::new(http::Uri::default());
        let is_system = matches!(self, Self::System);
        match self {
            Self::System => {
                if let Some(config) = SYSTEM.get() {
                    return Ok(config.clone());
                }
            }
            Self::Authorities(authorities) => settings.root_cert = Some(authorities),
            Self::File(path) => (settings.root_cert, settings.root_cert_file) = (Some(Vec::new()), Some(path)),
            Self::Anything => (settings.root_cert, settings.accept_invalid_certs) = (Some(Vec::new()), true),
        }
        let mut config = settings
            .rustls_client_config()
            .map_err(|error| Error::network("cannot load the certificate authorities", &error))?;
        config.resumption = Resumption::disabled();
        if let Some(authorities) = settings.root_cert.filter(|authorities| !authorities.is_empty()) {
            let verifier = AuthoritiesOrPinned::new(authorities, config.crypto_provider().clone())?;
            config.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        Ok(if is_system { SYSTEM.get_or_init(|| config).clone() } else { config })
    }
}

/// Rustls puts the current time into some of its messages, and ours must not change from one try to the next.
pub(super) fn handshake_error(peer: &str, error: &io::Error) -> Error {
    let cause = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. })) => {
            "its certificate has expired".to_owned()
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext { .. })) => {
            "its certificate is not valid yet".to_owned()
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "its certificate is signed by an unknown authority".to_owned()
        }
        Some(other) => other.to_string(),
        // Whether it is a reset or an end of file is chance.
        None => "the connection was closed".to_owned(),
    };
    Error::unreachable(format!("TLS with {peer} failed: {cause}"))
}
