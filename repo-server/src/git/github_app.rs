//! GitHub Apps.

use argosy_proto::repo::{Credentials, Repository};

use crate::failure::{Failure, Result};

pub(super) struct Token {
    pub(super) text: String,
}

impl Token {
    pub(super) async fn doubt(self) {}
}

pub(super) async fn token(_: &str, _: &Repository, credentials: &Credentials) -> Result<Option<Token>> {
    if credentials.github_app_private_key.is_empty() {
        Ok(None)
    } else {
        Err(Failure::unsupported("githubAppPrivateKey"))
    }
}
