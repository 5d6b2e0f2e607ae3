//! Trust in a server's own certificate.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use crate::Error;

/// Go accepts a server whose certificate is itself among the authorities, such as one from `openssl req -x509`, so
/// cluster Secrets rely on that. Rustls alone does not.
#[derive(Debug)]
pub(super) struct AuthoritiesOrPinned {
    chains: Arc<WebPkiServerVerifier>,
    pinned: Vec<CertificateDer<'static>>,
}

impl AuthoritiesOrPinned {
    pub(super) fn new(authorities: Vec<Vec<u8>>, provider: Arc<CryptoProvider>) -> Result<Self, Error> {
        let pinned: Vec<_> = authorities.into_iter().map(CertificateDer::from).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(pinned.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()
            .map_err(|error| Error::network("cannot load the certificate authorities", &error))?;
        Ok(Self { chains, pinned })
    }
}

impl ServerCertVerifier for AuthoritiesOrPinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // Dates are checked before either of these; "other" is an authority that stands as a server.
            Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if self.pinned.iter().any(|pinned| pinned[..] == certificate[..]) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair};

    use super::*;

    fn self_signed(until_year: i32) -> Certificate {
        let mut params = CertificateParams::new(["server".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn a_pinned_certificate_still_needs_its_name_and_dates() {
        let (pinned, expired, unknown) = (self_signed(4000), self_signed(2000), self_signed(4000));
        #[expect(deprecated, reason = "ring is the workspace's provider")]
        let provider = rustls::crypto::ring::default_provider().into();
        let verifier = AuthoritiesOrPinned::new(vec![pinned.der().to_vec(), expired.der().to_vec()], provider).unwrap();
        let accepts = |certificate: &Certificate, name: &'static str| {
            verifier.verify_server_cert(certificate.der(), &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        assert!(accepts(&pinned, "server"));
        assert!(!accepts(&pinned, "other") && !accepts(&expired, "server") && !accepts(&unknown, "server"));
    }
}
