//! What else can be asked of a repository: the folders and files of a commit, and its default branch.

use argosy_model::source::Source;
use argosy_proto::repo::{BrowseRequest, Found, ResolveRequest, Target};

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

    /// Empty if the server does not tell, or cannot be asked.
    pub(crate) async fn default_branch(&self, project: &str, source: &Source) -> Result<String, SourceError> {
        let repository = Some(Remote::of(source).repository(&self.config.borrow(), project)?);
        let targets = vec![Target { revision: "HEAD".to_owned(), ..Target::default() }];
        Ok(self.servers.resolve(ResolveRequest { repository, targets, max_age_ms: 0 }).await?.default_branch)
    }
}
