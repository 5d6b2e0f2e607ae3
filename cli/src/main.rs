//! A sharded GitOps controller fleet that replaces Argo CD's controllers in place.

mod api;
mod applications;
mod completion;
mod crds;
mod dashboard;
mod diff;
mod generate;
mod get;
mod hand_back;
mod hunks;
mod init_secrets;
mod one_shot;
mod operate;
mod output;
mod preflight;
mod preview;
mod progress;
mod render;
mod selection;
mod shards;
mod style;
mod up;
mod verdict;
mod why;
mod wording;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::verdict::Verdict;

/// Gives a burst's memory back, which glibc's allocator keeps. `.cargo/config.toml` has its settings.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// The exit status of an error, as opposed to 1 for a verdict such as "differs". Clap uses it for bad flags too.
const ERROR: u8 = 2;

#[derive(Parser)]
#[command(name = "argosy", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CustomResourceDefinitions
    Crds(crds::Options),
    /// Print an Application's manifests, with no cluster or service
    Render(render::Options),
    /// Print an ApplicationSet's Applications, with no cluster unless a generator needs one
    Generate(generate::Options),
    /// Show what a revision of a repository would change in the fleet. Writes nothing
    Preview(Box<preview::Options>),
    /// Show what would be different if Argosy took over from Argo CD. Writes nothing
    Preflight(Box<preflight::Options>),
    /// Prepare live objects for Argo CD to take over again
    HandBack(Box<hand_back::Options>),
    /// Resolve revisions and render manifests for the shards
    RepoServer(Box<argosy_repo_server::Options>),
    /// Place applications on shards and grant their watches
    Coordinator(Box<argosy_coordinator::Options>),
    /// Run a shard, which compares and syncs its share of the applications
    Controller(Box<argosy_controller::Options>),
    /// List the Applications, or show one with its resources
    Get(get::Options),
    /// Sync Applications, and wait for the result
    Sync(operate::sync::Options),
    /// Wait until Applications are synced and healthy
    Wait(operate::wait::Options),
    /// Sync an Application to an earlier deployment of its history
    Rollback(operate::rollback::Options),
    /// Compare Applications with git and their clusters now
    Refresh(operate::refresh::Options),
    /// Open the dashboard in a browser
    Dashboard(dashboard::Options),
    /// List the shards, with their slots and watch budgets
    Shards(shards::Options),
    /// Show how live objects differ from git, with Secret values masked
    Diff(diff::Options),
    /// Show why an Application was refreshed, or rank the noisiest of the fleet
    Why(why::Options),
    /// Run a repo-server, a coordinator and shards on this machine
    Up(up::Options),
    /// Print a script that completes commands and flags in a shell
    Completion(completion::Options),
    /// Fill a deployment's empty Secrets with certificates and keys
    InitSecrets(init_secrets::Options),
    /// Evaluate Jsonnet for the repo-server that started this process
    #[command(hide = true)]
    Jsonnet { job: std::path::PathBuf },
    /// Get a cloud's tokens for the process that started this one
    #[command(hide = true)]
    CloudToken { cloud: String },
}

impl Command {
    async fn run(self) -> anyhow::Result<Verdict> {
        Ok(match self {
            Self::Crds(options) => crds::run(&options)?.into(),
            Self::Render(options) => render::run(options).await?.into(),
            Self::Generate(options) => generate::run(options).await?.into(),
            Self::Preview(options) => preview::run(*options).await?,
            Self::Preflight(options) => preflight::run(*options).await?,
            Self::HandBack(options) => hand_back::run(*options).await?,
            Self::RepoServer(options) => argosy_repo_server::run(*options).await?.into(),
            Self::Coordinator(options) => argosy_coordinator::run(*options).await?.into(),
            Self::Controller(options) => argosy_controller::run(*options).await?.into(),
            Self::Get(options) => get::run(options).await?.into(),
            Self::Sync(options) => operate::sync::run(options).await?,
            Self::Wait(options) => operate::wait::run(options).await?,
            Self::Rollback(options) => operate::rollback::run(options).await?,
            Self::Refresh(options) => operate::refresh::run(options).await?,
            Self::Dashboard(options) => dashboard::run(options).await?.into(),
            Self::Shards(options) => shards::run(options).await?.into(),
            Self::Diff(options) => diff::run(options).await?,
            Self::Why(options) => why::run(options).await?.into(),
            Self::Up(options) => up::run(options).await?.into(),
            Self::Completion(options) => completion::run(&options, Arguments::command())?.into(),
            Self::InitSecrets(options) => init_secrets::run(options).await?.into(),
            Self::CloudToken { cloud } => argosy_kubernetes::serve_cloud_tokens(&cloud).await?.into(),
            Self::Jsonnet { job } => argosy_repo_server::evaluate_jsonnet(&job)?.into(),
        })
    }
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // This one inherits the variables of a child of `up`, and has a use of its own for its input.
    if !matches!(command, Command::CloudToken { .. }) {
        up::stop_with_parent();
    }
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // Dropping the runtime would wait for blocking work, such as a name lookup, that nobody needs any more.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(verdict) => verdict.into(),
        Err(error) => {
            let lines: Vec<_> = format!("{error:#}").lines().map(style::harmless).collect();
            anstream::eprintln!("{0}error:{0:#} {1}", style::BAD, lines.join("\n"));
            ExitCode::from(ERROR)
        }
    }
}
