//! Credentials in files that something else rotates.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::Instant;

use super::{Credential, unusable};
use crate::Error;

/// The kubelet replaces a ServiceAccount's token at least two minutes before it expires.
const REREAD_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) token: Option<PathBuf>,
    pub(crate) certificate_and_key: Option<(PathBuf, PathBuf)>,
}

impl Files {
    pub(super) fn is_empty(&self) -> bool {
        self.token.is_none() && self.certificate_and_key.is_none()
    }

    pub(super) async fn read(&self, mut credential: Credential) -> Result<Credential, Error> {
        if let Some(path) = &self.token {
            credential = credential.with_token(&String::from_utf8_lossy(&read(path).await?))?;
        }
        if let Some((certificate, key)) = &self.certificate_and_key {
            credential = credential.with_certificate(&read(certificate).await?, &read(key).await?)?;
        }
        credential.renew_at = (!self.is_empty()).then(|| Instant::now() + REREAD_AFTER);
        Ok(credential)
    }
}

async fn read(path: &Path) -> Result<Vec<u8>, Error> {
    tokio::fs::read(path).await.map_err(|error| unusable(format!("cannot read {}: {error}", path.display())))
}
