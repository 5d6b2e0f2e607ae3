//! Who we are to a server: fixed credentials, or ones that are renewed from files, by a program or by a cloud.

mod cloud;
mod exec;
mod files;
#[cfg(test)]
mod tests;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::HeaderValue;
use parking_lot::Mutex;
use rustls::{
    InconsistentKeys,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use tokio::time::Instant;

pub use self::cloud::serve_cloud_tokens;
pub(crate) use self::{cloud::Minter, exec::Exec, files::Files};
use crate::{Error, ErrorKind};

/// How long a failure to renew stands, and how long a replacement for a refused credential is kept whatever the
/// server says. Without it, each request to a broken cluster would start a program.
const RENEWAL_PAUSE: Duration = Duration::from_secs(3);
/// How long requests wait for a renewal while the old credential would do.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(3);

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub(crate) struct Credential {
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) identity: Option<Arc<CertifiedKey>>,
    renew_at: Option<Instant>,
    expires_at: Option<Instant>,
}

impl Credential {
    pub(crate) fn with_token(self, token: &str) -> Result<Self, Error> {
        self.with_authorization(&format!("Bearer {}", token.trim()))
    }

    pub(crate) fn with_password(self, user: &str, password: &str) -> Result<Self, Error> {
        self.with_authorization(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    fn with_authorization(self, value: &str) -> Result<Self, Error> {
        let mut value = HeaderValue::from_str(value).map_err(|_| unusable("the token has control characters"))?;
        value.set_sensitive(true);
        Ok(Self { authorization: Some(value), ..self })
    }

    /// Takes PEM; with both parts empty it changes nothing.
    pub(crate) fn with_certificate(self, certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        if certificate.is_empty() && key.is_empty() {
            return Ok(self);
        }
        let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        if chain.is_empty() {
            return Err(unusable("the client certificate is missing or is not PEM"));
        }
        let key =
            PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable("the client key is missing or is not PEM"))?;
        let key = rustls::crypto::ring::sign::any_supported_type(&key)
            .map_err(|_| unusable("the client key is not RSA of 2048 bits or more, P-256, P-384 or Ed25519"))?;
        let identity = CertifiedKey::new(chain, key);
        // Other objections, such as to X.509 version 1, are for the server to raise.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(unusable("the client key does not go with the client certificate"));
        }
        Ok(Self { identity: Some(Arc::new(identity)), ..self })
    }

    fn has_time_left(&self) -> bool {
        self.expires_at.is_some_and(|at| at > Instant::now() + RENEWAL_PAUSE)
    }
}

fn time_until(expiry: jiff::Timestamp) -> Duration {
    jiff::Timestamp::now().duration_until(expiry).try_into().unwrap_or_default()
}

fn unusable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unauthorized, message)
}

/// Where the parts of a credential come from. Later ones take the place of earlier ones.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) fixed: Credential,
    pub(crate) files: Files,
    pub(crate) exec: Option<Exec>,
    pub(crate) cloud: Option<Minter>,
}

impl Sources {
    async fn fetch(&self, after_refusal: bool) -> Result<Credential, Error> {
        let credential = self.files.read(self.fixed.clone()).await?;
        match (&self.exec, &self.cloud) {
            (_, Some(cloud)) => cloud.mint(credential, after_refusal).await,
            (Some(exec), None) => exec.run(credential).await,
            (None, None) => Ok(credential),
        }
    }
}

type Outcome = Result<Arc<Credential>, Error>;

/// One renewal, which all requests share. It ends with its outcome and its time.
#[derive(Clone)]
struct Renewal {
    outcome: Shared<BoxFuture<'static, (Outcome, Instant)>>,
    after_refusal: bool,
    started: Instant,
    /// Serves if the renewal is slow or fails.
    old: Option<Arc<Credential>>,
}

pub(crate) struct Credentials {
    sources: Arc<Sources>,
    latest: Mutex<Option<Renewal>>,
}

impl Credentials {
    fn new(sources: Sources) -> Self {
        Self { sources: Arc::new(sources), latest: Mutex::default() }
    }

    /// Clusters that have the same cloud identity, and nothing besides, share its tokens.
    pub(crate) fn shared(sources: Sources) -> Arc<Self> {
        static OF_CLOUDS: Mutex<Vec<Weak<Credentials>>> = Mutex::new(Vec::new());
        let Some(cloud) = sources.cloud.as_ref().filter(|_| sources.fixed.identity.is_none()) else {
            return Arc::new(Self::new(sources));
        };
        let mut all = OF_CLOUDS.lock();
        all.retain(|credentials| credentials.strong_count() > 0);
        let is_same = |other: &Arc<Self>| other.sources.cloud.as_ref().is_some_and(|it| it.identity == cloud.identity);
        let found = all.iter().filter_map(Weak::upgrade).find(is_same);
        found.unwrap_or_else(|| {
            let credentials = Arc::new(Self::new(sources));
            all.push(Arc::downgrade(&credentials));
            credentials
        })
    }

    pub(crate) fn current(&self) -> impl Future<Output = Outcome> + Send + use<> {
        let mut latest = self.latest.lock();
        let old =
            latest.take_if(|renewal| renewal.is_due()).and_then(|due| due.outcome.now_or_never()?.0.ok().or(due.old));
        latest.get_or_insert_with(|| self.renew(false, old.filter(|old| old.has_time_left()))).clone().credential()
    }

    /// Notes that the server refused `refused`, and tells whether another try may have a different one.
    pub(crate) fn replace(&self, refused: &Arc<Credential>) -> bool {
        if self.sources.exec.is_none() && self.sources.cloud.is_none() && self.sources.files.is_empty() {
            return false;
        }
        let mut latest = self.latest.lock();
        let Some(renewal) = &mut *latest else { return true };
        renewal.old.take_if(|old| Arc::ptr_eq(old, refused));
        if let Some((Ok(current), at)) = renewal.outcome.peek()
            && Arc::ptr_eq(current, refused)
        {
            if renewal.after_refusal && at.elapsed() < RENEWAL_PAUSE {
                return false;
            }
            *latest = Some(self.renew(true, None));
        }
        true
    }

    /// In a task, so that a slow program gets to finish though the request that started it has given up.
    fn renew(&self, after_refusal: bool, old: Option<Arc<Credential>>) -> Renewal {
        let (sources, is_early) = (self.sources.clone(), old.is_some());
        let task = tokio::spawn(async move {
            let outcome = sources.fetch(after_refusal).await;
            if is_early && let Err(error) = &outcome {
                tracing::warn!(%error, "cannot renew a cluster's credential; the old one serves until it expires");
            }
            (outcome.map(Arc::new), Instant::now())
        });
        let stopped = |_| (Err(Error::unreachable("the process is stopping")), Instant::now());
        let outcome = task.map(move |ended| ended.unwrap_or_else(stopped)).boxed().shared();
        Renewal { outcome, after_refusal, started: Instant::now(), old }
    }
}

impl Renewal {
    async fn credential(self) -> Outcome {
        if let Some(old) = self.old {
            let renewed = tokio::time::timeout_at(self.started + RENEWAL_PATIENCE, self.outcome.clone()).await;
            if !matches!(renewed, Ok((Ok(_), _))) && old.has_time_left() {
                return Ok(old);
            }
        }
        self.outcome.await.0
    }

    fn is_due(&self) -> bool {
        // Polled, not peeked at: the task may have ended long ago with nobody waiting.
        match self.outcome.clone().now_or_never() {
            None => false,
            Some((Ok(credential), _)) => credential.renew_at.is_some_and(|at| at <= Instant::now()),
            Some((Err(_), at)) => at.elapsed() >= RENEWAL_PAUSE,
        }
    }
}
