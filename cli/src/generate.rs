//! `argosy generate`: an ApplicationSet's Applications, with no service.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use argosy_controller::{Git, generate_once};
use argosy_generators::GitRevision;
use argosy_generators::set::ApplicationSet;
use argosy_kubernetes::ControlOptions;
use argosy_model::yaml;
use argosy_proto::repo::{BrowseRequest, Found};
use argosy_repo_server::Browser;
use futures::future::BoxFuture;

use crate::output::Format;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A YAML or JSON file that holds one ApplicationSet
    file: PathBuf,

    #[command(flatten)]
    control: ControlOptions,

    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: Format,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let file = || options.file.display().to_string();
    let (set, git) = (read(&options.file).with_context(file)?, LocalGit(Browser::new()?));
    // Leaving in order removes the temporary mirrors.
    tokio::select! {
        applications = generate_once(&set, &options.control, &git) => options.output.print_list(&applications.with_context(file)?),
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

fn read(file: &Path) -> anyhow::Result<ApplicationSet> {
    let mut found = yaml::documents(&std::fs::read(file)?)?;
    found.retain(|document| document.value["kind"] == "ApplicationSet");
    ensure!(found.len() == 1, "expected one ApplicationSet, found {}", found.len());
    ApplicationSet::from_value(found.remove(0).value).map_err(|fault| anyhow!(fault))
}

struct LocalGit(Browser);

impl Git for LocalGit {
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async { self.0.resolve(&at.url, &at.revision).await.map_err(|error| error.to_string()) })
    }

    fn browse<'a>(&'a self, at: &'a GitRevision, request: BrowseRequest) -> BoxFuture<'a, Result<Vec<Found>, String>> {
        Box::pin(async { self.0.browse(&at.url, request).await.map_err(|error| error.to_string()) })
    }
}
