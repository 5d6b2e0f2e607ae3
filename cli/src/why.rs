//! `argosy why`: the causes of an application's latest refreshes, or the noisiest applications and objects.

use anyhow::ensure;
use argosy_coordinator::why::{Noise, Ranking, Refresh};
use argosy_coordinator::{NOISE_PATH, REFRESHES_PATH};
use argosy_kubernetes::ControlOptions;

use crate::api::Api;
use crate::output::{self, View, table};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// NAME, or NAMESPACE/NAME outside the control namespace [default: rank the whole fleet]
    app: Option<String>,

    /// Output format
    #[arg(long, short, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    api: Api,

    #[command(flatten)]
    control: ControlOptions,
}

pub(crate) async fn run(Options { app, output, api, control }: Options) -> anyhow::Result<()> {
    let api = api.connect(&control).await?;
    let Some(app) = app else {
        let ranking: Ranking = api.get(NOISE_PATH).await?;
        ranking.silent_shards.iter().for_each(|shard| eprintln!("The shard {shard} does not answer."));
        return output
            .format()
            .map_or_else(|| output::print(&ranking_tables(&ranking)), |format| format.print(&ranking));
    };
    let (namespace, name) = app.split_once('/').unwrap_or((&control.namespace, &app));
    let is_name = |text: &str| {
        text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    ensure!(is_name(namespace) && is_name(name), "{app:?} is not the name of an Application");
    let refreshes: Vec<Refresh> = api.get(&format!("{REFRESHES_PATH}/{namespace}/{name}")).await?;
    output.format().map_or_else(|| output::print(&refresh_table(&refreshes)), |format| format.print_list(&refreshes))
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
