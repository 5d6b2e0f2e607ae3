//! `argosy render`: an Application's manifests, with no cluster or service.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use argosy_model::application::Application;
use argosy_model::yaml;
use argosy_repo_server::{PluginOptions, Standalone};
use clap::builder::BoolishValueParser;

use crate::output::Format;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A YAML or JSON file that holds one Application
    file: PathBuf,

    /// Render this working tree, uncommitted edits included, in place of the Application's repository
    #[arg(long, env = "ARGOSY_REPO", value_name = "DIR")]
    repo: Option<PathBuf>,

    /// The control namespace. An Application outside it is called NAMESPACE_NAME in the build environment
    #[arg(long, env = "ARGOSY_NAMESPACE", value_name = "NAME", default_value = "argocd")]
    namespace: String,

    /// A key of argocd-cm, such as kustomize.buildOptions=--enable-helm. May be repeated
    #[arg(long, env = "ARGOSY_SETTING", value_name = "KEY=VALUE", value_parser = setting)]
    setting: Vec<(String, String)>,

    /// Reach OCI registries with no TLS
    #[arg(long, env = "ARGOSY_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    plain_http: bool,

    #[command(flatten)]
    plugins: PluginOptions,

    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: Format,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let application = read(&options.file).with_context(|| options.file.display().to_string())?;
    if let Some(repo) = &options.repo {
        ensure!(repo.is_dir(), "--repo: {} is not a folder", repo.display());
    }
    let renderer = Standalone {
        working_tree: options.repo.as_deref(),
        control_namespace: &options.namespace,
        settings: options.setting.into_iter().collect(),
        plain_http: options.plain_http,
        plugins: &options.plugins,
    };
    // Leaving in order removes the temporary mirror.
    tokio::select! {
        manifests = renderer.render(&application) => options.output.print_list(&manifests?),
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

fn read(file: &Path) -> anyhow::Result<Application> {
    let mut found = yaml::documents(&std::fs::read(file)?)?;
    found.retain(|document| document.value["kind"] == "Application");
    ensure!(found.len() == 1, "expected one Application, found {}", found.len());
    let application = Application::from_value(found.remove(0).value).context("metadata")?;
    if let Some(fault) = &application.malformed {
        bail!("{fault}");
    }
    Ok(application)
}
