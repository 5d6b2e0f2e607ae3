//! `argosy wait`.

use argosy_model::status::HealthCode;
use clap::builder::BoolishValueParser;

use super::{
    goal::{Goal, State},
    session::{Common, Session},
};
use crate::{selection::Selection, verdict::Verdict};

#[derive(clap::Args)]
#[command(after_help = "With no condition, it waits for --sync, --health and --operation.")]
pub(crate) struct Options {
    #[command(flatten)]
    selection: Selection,

    /// Until it is Synced
    #[arg(long, env = "ARGOSY_SYNC", value_parser = BoolishValueParser::new())]
    sync: bool,

    /// Until it is Healthy. Fails if it becomes Degraded
    #[arg(long, env = "ARGOSY_HEALTH", value_parser = BoolishValueParser::new())]
    health: bool,

    /// Until it is Suspended, or has another health that is asked for
    #[arg(long, env = "ARGOSY_SUSPENDED", value_parser = BoolishValueParser::new())]
    suspended: bool,

    /// Until it is Degraded, or has another health that is asked for
    #[arg(long, env = "ARGOSY_DEGRADED", value_parser = BoolishValueParser::new())]
    degraded: bool,

    /// Until no operation is requested or running
    #[arg(long, env = "ARGOSY_OPERATION", value_parser = BoolishValueParser::new())]
    operation: bool,

    /// Until it is gone
    #[arg(long, env = "ARGOSY_DELETE", conflicts_with_all = ["sync", "health", "suspended", "degraded", "operation"])]
    #[arg(value_parser = BoolishValueParser::new())]
    delete: bool,

    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Verdict> {
    let Options { selection, sync, health, suspended, degraded, operation, delete, common } = options;
    let all = !(sync || health || suspended || degraded || operation);
    let healths =
        [(health || all, HealthCode::Healthy), (suspended, HealthCode::Suspended), (degraded, HealthCode::Degraded)];
    let health = healths.into_iter().filter_map(|(is_asked, code)| is_asked.then_some(code)).collect();
    let state = State { synced: sync || all, health, no_operation: operation || all };
    let goal = if delete { Goal::Deleted } else { Goal::State(state) };
    Session::start(selection, common).await?.run("Waiting", async |app| Ok(app), Some(goal)).await
}
