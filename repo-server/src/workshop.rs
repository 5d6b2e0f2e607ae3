//! Carries out recipes, a bounded number at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::failure::{Cause, Failure, Result};
use crate::manifests::{self, Manifests};
use crate::metrics;
use crate::process::{self, Limits, RunError};
use crate::recipe::{Recipe, Script, Tool};

const VERSION_LIMITS: Limits = Limits { time: Duration::from_secs(30), output_bytes: 1 << 16 };

pub(crate) struct Workshop {
    scratch: PathBuf,
    limits: Limits,
    turns: Semaphore,
    helm_version: OnceCell<String>,
    kustomize_version: OnceCell<String>,
}

impl Workshop {
    pub(crate) fn new(scratch: &Path, parallelism: usize, limits: Limits) -> Self {
        Self {
            scratch: scratch.to_owned(),
            limits,
            turns: Semaphore::new(parallelism),
            helm_version: OnceCell::new(),
            kustomize_version: OnceCell::new(),
        }
    }

    /// Of the tools that a recipe may run.
    pub(crate) async fn versions(&self, recipe: &Recipe) -> Result<String> {
        let Recipe::Script(script) = recipe else { return Ok(String::new()) };
        let mut versions = self.version(script.tool).await?.to_owned();
        if script.commands.iter().flatten().any(|argument| argument.starts_with("--enable-helm")) {
            // If Helm is missing, only the kustomizations that need it fail.
            versions += self.version(Tool::Helm).await.unwrap_or_default();
        }
        Ok(versions)
    }

    async fn version(&self, tool: Tool) -> Result<&str> {
        let ask = || async {
            let output = process::run(command(tool, &self.scratch).arg("version"), VERSION_LIMITS).await;
            let output = output.map_err(|error| failure(&format!("{} version", tool.program()), &error))?;
            Ok::<_, Failure>(String::from_utf8_lossy(&output).into_owned())
        };
        let known = if tool == Tool::Helm { &self.helm_version } else { &self.kustomize_version };
        Ok(known.get_or_try_init(ask).await?)
    }

    pub(crate) async fn make(&self, recipe: Arc<Recipe>) -> Result<Manifests> {
        let _turn = self.turns.acquire().await;
        let (began, source_type, limit) = (Instant::now(), recipe.source_type(), self.limits.output_bytes);
        let made = match &*recipe {
            Recipe::Files { snapshot, files } => {
                let (snapshot, files) = (snapshot.clone(), files.clone());
                spawn_blocking(move || manifests::from_files(&snapshot, &files, limit)).await?
            }
            Recipe::Script(script) => self.run(script).await,
        };
        metrics::rendered(source_type, made.is_ok(), began.elapsed());
        made
    }

    async fn run(&self, script: &Script) -> Result<Manifests> {
        let root = tempfile::tempdir_in(&self.scratch)?;
        let output = self.run_in(script, root.path()).await;
        let (program, limit) = (script.tool.program(), self.limits.output_bytes);
        spawn_blocking(move || {
            drop(root);
            manifests::from_output(program, &output?, limit)
        })
        .await?
    }

    async fn run_in(&self, script: &Script, root: &Path) -> Result<Vec<u8>> {
        let (plan, place) = (script.clone(), root.to_owned());
        let folder = spawn_blocking(move || plan.lay_out(&place)).await??;
        let deadline = Instant::now() + self.limits.time;
        let mut output = Vec::new();
        for arguments in &script.commands {
            let mut command = command(script.tool, root);
            command.args(arguments).current_dir(&folder).envs(script.variables.iter().cloned());
            let limits = Limits { time: deadline.saturating_duration_since(Instant::now()), ..self.limits };
            output = process::run(&mut command, limits).await.map_err(|error| {
                let error = match error {
                    RunError::TimedOut(_) => RunError::TimedOut(self.limits.time),
                    RunError::Failed(complaint) => RunError::Failed(Script::relocate(root, gist(&complaint))),
                    other => other,
                };
                failure(&format!("{} {}", script.tool.program(), arguments[0]), &error)
            })?;
        }
        Ok(output)
    }
}

/// The tool finds no configuration, no cluster and no way to clone.
fn command(tool: Tool, home: &Path) -> Command {
    let mut command = process::isolated(tool.program());
    process::inherit(&mut command, &["KUSTOMIZE_PLUGIN_HOME"]);
    command.current_dir(home).env("HOME", home).env("TMPDIR", home).env("GIT_ALLOW_PROTOCOL", "none");
    command
}

/// Leaves out the help text that follows an error, and the warnings before it.
fn gist(complaint: &str) -> &str {
    let error = complaint.find("Error: ").map_or(complaint, |start| &complaint[start + "Error: ".len()..]);
    ["\nUsage:", "\nUse --debug"].iter().fold(error, |text, end| text.split(end).next().unwrap_or(text)).trim()
}

fn failure(command: &str, error: &RunError) -> Failure {
    let cause = match error {
        RunError::Failed(_) => Cause::Tool,
        RunError::Killed => Cause::Outage,
        RunError::Io(_) | RunError::TimedOut(_) | RunError::TooLarge(_) => Cause::Invalid,
    };
    Failure { cause, message: format!("{command} {error}") }
}
