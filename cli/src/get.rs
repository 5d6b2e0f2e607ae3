//! `argosy get`: the Applications, or one of them with its resources. It needs no running service.

use argosy_kubernetes::ControlOptions;
use argosy_model::application::Application;

use crate::{
    applications::Applications,
    output::{self, View, abbreviated, table},
    selection::Selection,
};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    selection: Selection,

    /// Output format
    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    control: ControlOptions,
}

pub(crate) async fn run(Options { selection, output, control }: Options) -> anyhow::Result<()> {
    let applications = Applications::connect(&control).await?;
    let found = applications.select_raw(&selection).await?;
    let is_single = selection.single().is_some();
    if let Some(format) = output.format() {
        return if is_single { format.print(&found[0]) } else { format.print_list(&found) };
    }
    let apps: Vec<_> = found.into_iter().map(Application::from_value).collect::<Result<_, _>>()?;
    match &selection.selector {
        _ if !apps.is_empty() => {}
        Some(selector) => eprintln!("No Application matches {selector:?}."),
        None => eprintln!("There are no Applications in the namespace {}.", control.namespace),
    }
    output::print(&if is_single { details(&apps[0], &applications) } else { overview(&apps, &applications) })
}

fn overview(apps: &[Application], applications: &Applications) -> String {
    let row = |app: &Application| {
        let (destination, status) = (&app.spec.destination, &app.status);
        let mut conditions: Vec<_> = status.conditions.iter().map(|condition| condition.kind.as_str()).collect();
        conditions.dedup();
        [
            applications.display_name(&app.key()),
            if destination.name.is_empty() { &destination.server } else { &destination.name }.clone(),
            destination.namespace.clone(),
            format!("{:?}", status.sync_code()),
            format!("{:?}", status.health_code()),
            abbreviated(status.sync.as_ref().map_or(&[], |sync| sync.all_revisions())),
            operation_phase(app),
            conditions.join(","),
        ]
    };
    table(
        ["NAME", "CLUSTER", "NAMESPACE", "SYNC", "HEALTH", "REVISION", "OPERATION", "CONDITIONS"],
        apps.iter().map(row),
    )
}

fn details(app: &Application, applications: &Applications) -> String {
    let status = &app.status;
    let resources = status.resources.iter().map(|resource| {
        let health = resource.health.as_ref();
        [
            resource.kind.clone(),
            resource.namespace.clone(),
            resource.name.clone(),
            resource.status.map(|code| format!("{code:?}")).unwrap_or_default(),
            health.map(|health| format!("{:?}", health.status)).unwrap_or_default(),
            health.map(|health| health.message.clone()).unwrap_or_default(),
        ]
    });
    let history = status.history.iter().map(|entry| {
        let revisions =
            if entry.revisions.is_empty() { std::slice::from_ref(&entry.revision) } else { &entry.revisions };
        let by = if entry.initiated_by.automated { "automated sync" } else { &entry.initiated_by.username };
        [entry.id.to_string(), entry.deployed_at.to_string(), abbreviated(revisions), by.to_owned()]
    });
    let operation = status.operation_state.iter().map(|state| ["Operation".to_owned(), state.message.clone()]);
    let conditions = status.conditions.iter().map(|condition| [condition.kind.clone(), condition.message.clone()]);
    let fault = app.malformed.iter().map(|fault| ["Malformed".to_owned(), fault.clone()]);
    let mut sections = vec![
        overview(std::slice::from_ref(app), applications),
        table(["KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE"], resources),
        table(["ID", "DEPLOYED", "REVISION", "BY"], history),
        table(["FROM", "MESSAGE"], operation.chain(conditions).chain(fault)),
    ];
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn operation_phase(app: &Application) -> String {
    match app.status.operation_state.as_ref().map(|state| state.phase) {
        phase if app.operation.is_some() && phase.is_none_or(|phase| phase.is_finished()) => "Requested".into(),
        phase => phase.map(|phase| format!("{phase:?}")).unwrap_or_default(),
    }
}
