//! Serves git generators inside the calling process, as its user.

use std::time::Duration;

use argosy_proto::repo::{BrowseRequest, Found, Repository};
use tempfile::TempDir;

use crate::cache::Cache;
use crate::git::Freshness;
use crate::renderer::{Renderer, Settings};

/// Git finds credentials as it does for the user. The mirrors go when this is dropped.
pub struct Browser {
    renderer: Renderer,
    _folder: TempDir,
}

impl Browser {
    pub fn new() -> std::io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut settings = Settings::default();
        (settings.git.local_repositories, settings.git.ambient_credentials) = (true, true);
        Ok(Self { renderer: Renderer::new(folder.path(), settings, Cache::new(0, None))?, _folder: folder })
    }

    /// The commit that a revision stands for.
    pub async fn resolve(&self, url: &str, revision: &str) -> anyhow::Result<String> {
        let remote = self.renderer.repositories.remote(&repository(url)).await?;
        Ok(remote.resolve(revision, "", Freshness::within(Duration::MAX)).await?.0.to_string())
    }

    pub async fn browse(&self, url: &str, request: BrowseRequest) -> anyhow::Result<Vec<Found>> {
        Ok(self.renderer.browse(BrowseRequest { repository: Some(repository(url)), ..request }).await?)
    }
}

fn repository(url: &str) -> Repository {
    Repository { url: url.to_owned(), ..Repository::default() }
}
