//! How each Application came out, and so the command.

use anyhow::bail;
use argosy_model::{
    application::Application,
    operation::{ResourceResult, SyncResult},
    status::{HealthCode, SyncCode},
};
use serde::Serialize;

use crate::{
    output::{self, View, abbreviated, table},
    verdict::Verdict,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) enum Ending {
    Succeeded,
    /// With `--async`.
    Requested,
    Failed,
    TimedOut,
    /// Nothing was asked of a shard.
    Refused,
}

pub(super) struct Outcome {
    pub(super) name: String,
    pub(super) ending: Ending,
    pub(super) message: String,
    /// As it was last seen.
    pub(super) app: Application,
}

#[derive(Serialize)]
struct Row<'a> {
    application: &'a str,
    result: Ending,
    message: &'a str,
    sync: SyncCode,
    health: HealthCode,
    /// What the operation synced, or else what was last compared.
    revisions: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resources: &'a [ResourceResult],
}

/// Any refusal makes the command an error, after the others were seen through.
pub(super) fn print(
    mut outcomes: Vec<Outcome>,
    view: View,
    is_single: bool,
    shows_results: bool,
) -> anyhow::Result<Verdict> {
    outcomes.sort_by(|one, other| one.name.cmp(&other.name));
    let rows: Vec<_> = outcomes.iter().map(|outcome| row(outcome, shows_results)).collect();
    match (rows.as_slice(), view.format()) {
        ([row], _) if is_single && row.result == Ending::Refused => {}
        ([row], Some(format)) if is_single => format.print(row)?,
        (rows, Some(format)) => format.print_list(rows)?,
        ([row], None) if !row.resources.is_empty() => {
            output::print(&(results(row.resources) + "\n" + &summary(&rows)))?
        }
        (rows, None) => output::print(&summary(rows))?,
    }
    match rows.iter().filter(|row| row.result == Ending::Refused).collect::<Vec<_>>().as_slice() {
        [] => Ok(Verdict::good_if(rows.iter().all(|row| matches!(row.result, Ending::Succeeded | Ending::Requested)))),
        [row] => bail!("{}: {}", row.application, row.message),
        refused => bail!("{} of {} Applications were refused", refused.len(), rows.len()),
    }
}

fn row(Outcome { name, ending, message, app }: &Outcome, shows_results: bool) -> Row<'_> {
    let state = app.status.operation_state.as_ref().filter(|_| shows_results && *ending != Ending::Refused);
    let result = state.and_then(|state| state.sync_result.as_ref());
    let compared = app.status.sync.as_ref().map(|sync| sync.all_revisions());
    Row {
        application: name,
        result: *ending,
        message,
        sync: app.status.sync_code(),
        health: app.status.health_code(),
        revisions: result.map(SyncResult::all_revisions).or(compared).unwrap_or_default(),
        resources: result.map_or(&[], |result| &result.resources),
    }
}

fn summary(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let [result, sync, health] =
            [&row.result as &dyn std::fmt::Debug, &row.sync, &row.health].map(|word| format!("{word:?}"));
        [row.application.to_owned(), result, sync, health, abbreviated(row.revisions), row.message.to_owned()]
    };
    table(["NAME", "RESULT", "SYNC", "HEALTH", "REVISION", "MESSAGE"], rows.iter().map(line))
}

fn results(resources: &[ResourceResult]) -> String {
    let line = |each: &ResourceResult| {
        let result = match (each.hook_type, each.hook_phase, each.status) {
            (Some(_), Some(phase), _) => format!("{phase:?}"),
            (_, _, code) => code.map(|code| format!("{code:?}")).unwrap_or_default(),
        };
        let hook = each.hook_type.map(|hook| format!("{hook:?}")).unwrap_or_default();
        [each.kind.clone(), each.namespace.clone(), each.name.clone(), hook, result, each.message.clone()]
    };
    table(["KIND", "NAMESPACE", "NAME", "HOOK", "RESULT", "MESSAGE"], resources.iter().map(line))
}
