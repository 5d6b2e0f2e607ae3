mod polling;
mod rendering;

use std::sync::Arc;

use argosy_kubernetes::control::Config;
use argosy_model::repository::Repositories;
use argosy_model::secret::{Secret, TYPE_LABEL};
use argosy_model::source::Source;

const URL: &str = "https://git.example/apps";

fn source(revision: &str) -> Source {
    Source { repo_url: URL.into(), path: "app".into(), target_revision: revision.into(), ..Source::default() }
}

/// Repositories with one Secret, for [`URL`].
fn repositories(data: &[(&str, &str)]) -> Arc<Repositories> {
    let secret = Secret {
        name: "apps".into(),
        labels: [(TYPE_LABEL.into(), "repository".into())].into(),
        data: data.iter().chain(&[("url", URL)]).map(|&(key, value)| (key.into(), value.into())).collect(),
        ..Secret::default()
    };
    Repositories::new([&secret], &Default::default(), "").into()
}

fn config(edit: impl FnOnce(&mut Config)) -> Arc<Config> {
    let mut config = Config::default();
    edit(&mut config);
    config.into()
}
