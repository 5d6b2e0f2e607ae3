//! Carries out recipes, a bounded number at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::process::Command;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::failure::{Cause, Failure, Result};
use crate::manifests::{self, Manifests};
use crate::masking::{self, Secrets};
use crate::process::{self, Limits, RunError};
use crate::recipe::{Recipe, Script, Step, Tool};
use crate::turns::Turns;
use crate::{jsonnet, metrics};

const VERSION_LIMITS: Limits = Limits { time: Duration::from_secs(30), output_bytes: 1 << 16 };
/// With this, most runs of a Go tool end before its first garbage collection.
const LAZY_COLLECTOR: (&str, &str) = ("GOGC", "300");
const PLUGIN_HOMES: [&str; 2] = ["HELM_PLUGINS", "KUSTOMIZE_PLUGIN_HOME"];

pub(crate) struct Workshop {
    scratch: PathBuf,
    limits: Limits,
    turns: Turns,
    plugin_variables: Vec<(String, String)>,
    /// By program.
    versions: moka::future::Cache<String, String>,
}

impl Workshop {
    /// `plugin_variables` names the variables of this process that plugins get.
    pub(crate) fn new(scratch: &Path, parallelism: usize, limits: Limits, plugin_variables: &[String]) -> Self {
        let names = plugin_variables.iter().map(String::as_str).chain(PLUGIN_HOMES);
        Self {
            scratch: scratch.to_owned(),
            limits,
            // One turn stays free for other repositories, however slow the renders of one are.
            turns: Turns::new(parallelism, parallelism - 1),
            plugin_variables: names.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))).collect(),
            versions: moka::future::Cache::new(100),
        }
    }

    /// Of the tools that a recipe may run.
    pub(crate) async fn versions(&self, recipe: &Recipe) -> Result<String> {
        let script = recipe.script().filter(|script| matches!(script.tool, Tool::Helm | Tool::Kustomize));
        let Some(last) = script.and_then(|script| script.steps.last()) else { return Ok(String::new()) };
        let mut versions = self.version(&last.program).await?;
        if last.arguments.iter().any(|argument| argument.starts_with("--enable-helm")) {
            // If Helm is missing, only the kustomizations that need it fail.
            versions += &self.version("helm").await.unwrap_or_default();
        }
        Ok(versions)
    }

    async fn version(&self, program: &str) -> Result<String> {
        let ask = async {
            let output = process::run(command(program, &self.scratch).arg("version"), VERSION_LIMITS).await;
            let output = output.map_err(|error| failure(&format!("{program} version"), &error))?;
            Ok::<_, Failure>(String::from_utf8_lossy(&output).into_owned())
        };
        self.versions.try_get_with_by_ref(program, ask).await.map_err(Arc::unwrap_or_clone)
    }

    /// Repositories take turns.
    pub(crate) async fn make(&self, recipe: Arc<Recipe>, repository: &str) -> Result<Manifests> {
        let _turn = self.turns.take(repository).await;
        let (began, source_type, limit) = (Instant::now(), recipe.source_type(), self.limits.output_bytes);
        let output = match recipe.script() {
            Some(script) => self.run(script).await,
            None => Ok(Vec::new()),
        };
        let made = spawn_blocking(move || match &*recipe {
            Recipe::Files { snapshot, files, .. } => manifests::from_files(snapshot, files, &output?, limit),
            // Tests such as `grep` say no by failing. A sidecar has read that as a no already.
            Recipe::Script(Script { tool: Tool::Discovery, sidecar, .. }) => match output {
                Ok(found) if !matches!(&*found, b"" | b"\n") => Ok(Bytes::from("yes").into()),
                Err(failure) if failure.cause != Cause::Tool || sidecar.is_some() => Err(failure),
                _ => Ok(Bytes::new().into()),
            },
            Recipe::Script(script) => {
                manifests::from_output(script.steps.last().map_or("the plugin", |step| &step.title), &output?, limit)
            }
        })
        .await?;
        metrics::rendered(source_type, made.is_ok(), began.elapsed());
        made
    }

    async fn run(&self, script: &Script) -> Result<Vec<u8>> {
        let root = tempfile::tempdir_in(&self.scratch)?;
        let output = self.run_in(script, root.path()).await;
        let named = [&script.parameters[..], &script.variables, &self.plugin_variables].concat();
        spawn_blocking(move || {
            let root = root;
            output.map_err(|Failure { cause, message }| match cause {
                Cause::Tool => Failure { cause, message: masking::mask(&message, &Secrets::find(root.path(), &named)) },
                _ => Failure { cause, message },
            })
        })
        .await?
    }

    async fn run_in(&self, script: &Script, root: &Path) -> Result<Vec<u8>> {
        let (plan, place) = (script.clone(), root.to_owned());
        let folder = spawn_blocking(move || plan.lay_out(&place)).await??;
        if let Some(sidecar) = &script.sidecar {
            return sidecar.run(script, root, self.limits).await;
        }
        let deadline = Instant::now() + self.limits.time;
        let mut output = Vec::new();
        for Step { title, program, arguments } in &script.steps {
            let mut command = match script.tool {
                Tool::Jsonnet => command(std::env::current_exe()?, root),
                _ => command(program, root),
            };
            command.envs(matches!(script.tool, Tool::Helm | Tool::Kustomize).then_some(LAZY_COLLECTOR));
            let of_plugins = self.plugin_variables.iter().filter(|_| script.runs_plugins);
            command.args(arguments).current_dir(&folder).envs(of_plugins.chain(&script.variables).cloned());
            let limits = Limits { time: deadline.saturating_duration_since(Instant::now()), ..self.limits };
            output = process::run(&mut command, limits).await.map_err(|error| match error {
                RunError::TimedOut(_) => failure(title, &RunError::TimedOut(self.limits.time)),
                RunError::Failed(complaint) => {
                    failure(title, &RunError::Failed(Script::relocate(root, gist(&complaint))))
                }
                RunError::Killed if script.tool == Tool::Jsonnet => jsonnet::exhausted(),
                other => failure(title, &other),
            })?;
        }
        Ok(output)
    }
}

/// The tool finds no configuration, no cluster and no way to clone.
fn command(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = process::isolated(program);
    command.current_dir(home).env("HOME", home).env("TMPDIR", home).env("GIT_ALLOW_PROTOCOL", "none");
    command
}

/// Leaves out the help text that follows an error, and the warnings before it.
fn gist(complaint: &str) -> &str {
    let error = complaint.find("Error: ").map_or(complaint, |start| &complaint[start + "Error: ".len()..]);
    let error = error.strip_prefix("error: ").unwrap_or(error);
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
