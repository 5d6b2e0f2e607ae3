//! Who can log in to a testbed cluster, and how.

use std::fmt;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

const ALL_RIGHTS: &str = "system:masters";

/// Displays as its user name. The numbers, below [`User::NUMBERS`], tell apart in the audit log those who share a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// The test itself: all rights, and not audited.
    Admin,
    /// Argosy, with all rights.
    Product(u16),
    /// Argosy, with only the rights that a test grants.
    Tenant(u16),
}

impl User {
    pub const NUMBERS: u16 = 2000;

    pub fn token(self) -> String {
        format!("token-of-{self}")
    }

    fn group(self) -> &'static str {
        match self {
            Self::Admin | Self::Product(_) => ALL_RIGHTS,
            Self::Tenant(_) => "tenants",
        }
    }

    pub(crate) fn audited() -> impl Iterator<Item = Self> {
        (0..Self::NUMBERS).flat_map(|number| [Self::Product(number), Self::Tenant(number)])
    }

    /// The API server's `--token-auth-file`.
    pub(crate) fn token_file() -> String {
        let line = |user: Self| format!("{},{user},{user},{}\n", user.token(), user.group());
        Self::audited().chain([Self::Admin]).map(line).collect()
    }
}

impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin => write!(formatter, "admin"),
            Self::Product(number) => write!(formatter, "product-{number}"),
            Self::Tenant(number) => write!(formatter, "tenant-{number}"),
        }
    }
}

/// A certificate and its private key, in PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// One cluster's certificate authority, for both its server and its clients.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> anyhow::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "testbed authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, key_pair()?)?))
    }

    pub(crate) fn certificate(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn server(&self) -> anyhow::Result<Identity> {
        self.issue(&CertificateParams::new(["127.0.0.1", "localhost", "kubernetes.default.svc"].map(String::from))?)
    }

    pub(crate) fn client(&self, user: User) -> anyhow::Result<Identity> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user.to_string());
        params.distinguished_name.push(DnType::OrganizationName, user.group());
        self.issue(&params)
    }

    fn issue(&self, params: &CertificateParams) -> anyhow::Result<Identity> {
        let key = key_pair()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

/// P-256, as k3s has. The library's default is P-384, which no common cluster has and which is far slower to verify.
fn key_pair() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
