//! `argosy why`: the causes of an application's latest refreshes, or the noisiest applications and objects.

use anyhow::ensure;
use argosy_coordinator::why::{Noise, Ranking, Refresh};
use argosy_coordinator::{NOISE_PATH, REFRESHES_PATH};
use argosy_kubernetes::ControlOptions;
use argosy_model::application::{AppKey, Application};

use crate::api::Api;
use crate::applications::{Applications, checked_key};
use crate::output::{self, View, table};
use crate::progress::Progress;
use crate::selection::Selection;
use crate::style::{HEADING, harmless, paint};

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

#[derive(serde::Serialize)]
struct History {
    application: String,
    refreshes: Vec<Refresh>,
}

pub(crate) async fn run(Options { selection, output, api, control }: Options) -> anyhow::Result<()> {
    let single = selection.single().map(|app| checked_key(app, &control.namespace)).transpose()?;
    let api = api.connect(&control).await?;
    if selection.is_everything() {
        let ranking: Ranking = api.get(NOISE_PATH).await?;
        ranking.silent_shards.iter().for_each(|shard| eprintln!("The shard {} does not answer.", harmless(shard)));
        return output
            .format()
            .map_or_else(|| output::print(&ranking_tables(&ranking)), |format| format.print(&ranking));
    }
    let refreshes_of = async |key: &AppKey| api.get::<Vec<Refresh>>(&format!("{REFRESHES_PATH}/{key}")).await;
    // One name needs no access to the cluster.
    if let Some(key) = single {
        let refreshes = refreshes_of(&key).await?;
        let print_table = || output::print(&refresh_table(&refreshes));
        return output.format().map_or_else(print_table, |format| format.print_list(&refreshes));
    }
    let applications = Applications::connect(&control).await?;
    let chosen = applications.select(&selection).await?;
    let (progress, mut histories) = (Progress::counting("Asking", chosen.len()), Vec::new());
    for key in chosen.iter().map(Application::key) {
        let application = applications.display_name(&key);
        match refreshes_of(&key).await {
            Ok(refreshes) => histories.push(History { application, refreshes }),
            Err(error) => progress.note(&format!("{application}: {error:#}")),
        }
        progress.advance();
    }
    drop(progress);
    let section = |each: &History| paint(HEADING, &each.application) + "\n" + &refresh_table(&each.refreshes);
    let print_tables = || output::print(&histories.iter().map(section).collect::<Vec<_>>().join("\n"));
    output.format().map_or_else(print_tables, |format| format.print_list(&histories))?;
    let failures = chosen.len() - histories.len();
    ensure!(failures == 0, "{failures} of {} Applications have no answer", chosen.len());
    Ok(())
}

fn refresh_table(refreshes: &[Refresh]) -> String {
    let row =
        |each: &Refresh| [each.time.to_string(), each.shard.clone(), each.outcome.clone(), each.causes.join("; ")];
    table(["TIME", "SHARD", "OUTCOME", "CAUSE"], refreshes.iter().map(row))
}

fn ranking_tables(Ranking { applications, objects, .. }: &Ranking) -> String {
    let score = |noise: &Noise| format!("{:.1}", noise.score);
    let applications = applications.iter().map(|each| [each.application.clone(), score(each), each.last_cause.clone()]);
    let objects = objects
        .iter()
        .map(|each| [each.object.clone(), each.application.clone(), score(each), each.last_cause.clone()]);
    let tables = [
        table(["APPLICATION", "SCORE", "LAST CAUSE"], applications),
        table(["OBJECT", "APPLICATION", "SCORE", "LAST CAUSE"], objects),
    ];
    tables.into_iter().filter(|table| !table.is_empty()).collect::<Vec<_>>().join("\n")
}
