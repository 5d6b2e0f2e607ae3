//! `argosy hand-back`: prepares live objects for Argo CD to take over again.

use argosy_controller::hand_back::{HandedBack, Order, hand_back};
use clap::builder::BoolishValueParser;

use crate::one_shot::Access;
use crate::output::{View, print};
use crate::style::{self, harmless, paint};
use crate::verdict::Verdict;
use crate::wording::counted;

const TOO_LARGE: &str = "is too large for Argo CD's client-side apply. In git, give it the annotation \
    argocd.argoproj.io/sync-options: ServerSideApply=true";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// NAME, or NAMESPACE/NAME outside the control namespace [default: all]
    #[arg(value_name = "APP", conflicts_with_all = ["selector", "clusters"])]
    names: Vec<String>,

    /// Only the applications of this cluster, by its name or server. May be repeated
    #[arg(long = "cluster", env = "ARGOSY_CLUSTER", value_name = "NAME", value_delimiter = ',')]
    clusters: Vec<String>,

    /// Change nothing
    #[arg(long, env = "ARGOSY_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,

    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    access: Access,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Verdict> {
    let Options { names, clusters, dry_run, output, access } = &options;
    let order = Order { names, clusters, selector: &access.selector(), dry_run: *dry_run };
    let reports =
        access.with("handing back", None, async |fleet, progress| hand_back(fleet, &order, progress).await).await?;
    match output.format() {
        Some(format) => format.print(&reports),
        None => print(&text(&reports, *dry_run)),
    }?;
    Ok(Verdict::good_if(reports.iter().all(is_ready)))
}

fn is_ready(report: &HandedBack) -> bool {
    report.too_large.is_empty() && report.errors.is_empty()
}

fn text(reports: &[HandedBack], dry_run: bool) -> String {
    let mut lines = Vec::new();
    for HandedBack { application, too_large, errors, .. } in reports {
        let obstacles = too_large.iter().map(|object| format!("{object} {TOO_LARGE}")).chain(errors.iter().cloned());
        lines.extend(obstacles.map(|it| format!("{}: {}", paint(style::BAD, application), harmless(&it))));
    }
    let verdict = match reports.iter().filter(|report| !is_ready(report)).count() {
        0 if dry_run => paint(style::GOOD, "nothing stands in the way"),
        0 => paint(style::GOOD, "Argo CD can take over"),
        count => paint(style::BAD, &format!("{count} not ready; settle the above, and run this again")),
    };
    let objects = counted(reports.iter().map(|report| report.restored).sum(), "object");
    let verb = if dry_run { "Would prepare" } else { "Prepared" };
    lines.push(format!("{verb} {objects} of {}: {verdict}.", counted(reports.len(), "application")));
    lines.join("\n") + "\n"
}
