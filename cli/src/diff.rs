//! `argosy diff`: live objects against what a sync would make of them, as their shard sees it.

use anyhow::ensure;
use argosy_coordinator::DIFF_PATH;
use argosy_engine::changes::Changes;
use argosy_kubernetes::ControlOptions;
use argosy_model::application::AppKey;
use argosy_model::resource::ResourceKey;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::api::{Api, Coordinator};
use crate::applications::{Applications, checked_key};
use crate::hunks;
use crate::output::{self, View};
use crate::progress::Progress;
use crate::selection::Selection;
use crate::style::{self, paint};
use crate::verdict::Verdict;

const DIFFS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    selection: Selection,

    /// Output format
    #[arg(long, short, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    api: Api,

    #[command(flatten)]
    control: ControlOptions,
}

#[derive(Deserialize, Serialize)]
struct Diff {
    #[serde(default)]
    application: String,
    revisions: Vec<String>,
    objects: Vec<ObjectDiff>,
}

#[derive(Deserialize, Serialize)]
struct ObjectDiff {
    group: String,
    kind: String,
    namespace: String,
    name: String,
    verdict: String,
    #[serde(flatten)]
    changes: Changes,
    note: String,
}

impl Diff {
    fn differences(&self) -> impl Iterator<Item = &ObjectDiff> {
        self.objects.iter().filter(|object| object.verdict != "equal")
    }
}

pub(crate) async fn run(Options { selection, output, api, control }: Options) -> anyhow::Result<Verdict> {
    selection.require_choice()?;
    let apps = chosen(&selection, &control).await?;
    let (coordinator, is_single) = (api.connect(&control).await?, selection.single().is_some());
    let mut answers = stream::iter(&apps).map(|app| fetch(&coordinator, app)).buffered(DIFFS_AT_ONCE);
    let (progress, mut diffs) = (Progress::counting("Comparing", apps.len()), Vec::new());
    while let Some(answer) = answers.next().await {
        match answer {
            Ok(diff) => diffs.push(diff),
            Err(error) if is_single => return Err(error),
            Err(error) => progress.note(&format!("{error:#}")),
        }
        progress.advance();
    }
    drop(progress);
    match (output.format(), diffs.as_slice()) {
        (Some(format), [diff]) if is_single => format.print(diff)?,
        (Some(format), diffs) => format.print_list(diffs)?,
        (None, diffs) => diffs.iter().try_for_each(|diff| output::print(&text(diff, is_single)))?,
    }
    let failures = apps.len() - diffs.len();
    ensure!(failures == 0, "{failures} of {} Applications have no diff", apps.len());
    Ok(Verdict::good_if(diffs.iter().flat_map(Diff::differences).next().is_none()))
}

/// Names need no cluster, so `--server` is enough for them.
async fn chosen(selection: &Selection, control: &ControlOptions) -> anyhow::Result<Vec<AppKey>> {
    if selection.names.is_empty() {
        let apps = Applications::connect(control).await?.select(selection).await?;
        return Ok(apps.iter().map(|app| app.key()).collect());
    }
    selection.names.iter().map(|name| checked_key(name, &control.namespace)).collect()
}

async fn fetch(coordinator: &Coordinator, app: &AppKey) -> anyhow::Result<Diff> {
    let diff = coordinator.get(&format!("{DIFF_PATH}/{app}")).await;
    Ok(Diff { application: app.to_string(), ..diff.map_err(|error| error.context(format!("cannot diff {app}")))? })
}

fn text(diff: &Diff, is_single: bool) -> String {
    let place = if is_single { String::new() } else { format!("{}: ", diff.application) };
    let describe = |ObjectDiff { group, kind, namespace, name, verdict, changes, note }: &ObjectDiff| {
        let heading = format!("=== {place}{} ({verdict})", ResourceKey::new(group, kind, namespace, name));
        let note = if note.is_empty() { String::new() } else { paint(style::WARNING, &format!("# {note}")) + "\n" };
        format!("{}\n{note}{}", paint(style::HEADING, &heading), hunks::coloured(changes))
    };
    diff.differences().map(describe).collect()
}
