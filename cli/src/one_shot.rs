//! What the commands share that evaluate the fleet with no service.

use std::path::Path;

use anyhow::{Context, bail};
use argosy_controller::{OneShot, OneShotOptions};
use argosy_model::selector::LabelSelector;
use argosy_repo_server::PluginOptions;

use crate::progress::Progress;

#[derive(clap::Args)]
pub(crate) struct Access {
    /// Choose the Applications by label, such as 'team=web,tier in (1,2),!frozen'
    #[arg(long, short = 'l', env = "ARGOSY_SELECTOR", value_name = "LABELS")]
    selector: Option<LabelSelector>,

    #[command(flatten)]
    fleet: OneShotOptions,

    #[command(flatten)]
    plugins: PluginOptions,
}

impl Access {
    pub(crate) fn selector(&self) -> LabelSelector {
        self.selector.clone().unwrap_or_default()
    }

    /// The temporary mirrors go when `work` ends or is interrupted.
    pub(crate) async fn with<T>(
        &self,
        doing: &str,
        health_dir: Option<&Path>,
        work: impl AsyncFnOnce(&OneShot, argosy_controller::Progress<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let renderer = argosy_repo_server::embedded(folder.path(), &self.plugins)?;
        let (stop, line) = (argosy_service::shutdown_on_signal()?, Progress::spinner(doing));
        let progress = |done, total| line.detail(&format!("{done} of {total}"));
        let run = async { work(&OneShot::start(&self.fleet, renderer, health_dir).await?, &progress).await };
        match stop.run_until_cancelled(run).await {
            Some(outcome) => outcome,
            None => bail!("interrupted"),
        }
    }
}
