//! The folders and files of a commit, for git generators.

use argosy_model::source::Source;
use argosy_proto::repo::{BrowseRequest, Found};

use super::remote::Remote;
use super::{SourceError, Sources};

impl Sources {
    /// Fills in the request's repository, with the credentials that `project` may use.
    pub(crate) async fn browse(
        &self,
        project: &str,
        source: &Source,
        request: BrowseRequest,
    ) -> Result<Vec<Found>, SourceError> {
        let config = self.config.borrow().clone();
        let mut repository = Remote::of(source).repository(&config, project)?;
        repository.no_submodules = !config.settings.sets.git_submodules;
        self.servers.browse(BrowseRequest { repository: Some(repository), ..request }).await
    }
}
