//! `argosy preflight`: what would be different if Argosy took over from Argo CD now.

use std::collections::BTreeMap;
use std::path::PathBuf;

use argosy_controller::preflight::{Case, Finding, Preflight, Topic, preflight};

use crate::one_shot::Access;
use crate::output::{View, print};
use crate::style::{self, harmless, paint};
use crate::verdict::Verdict;
use crate::wording::{counted, first_of};

const MOST_GROUPS: usize = 20;
const MOST_SUBJECTS: usize = 10;
const MOST_DETAILS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Check only the applications of this cluster, by its name or server. May be repeated
    #[arg(long = "cluster", env = "ARGOSY_CLUSTER", value_name = "NAME", value_delimiter = ',')]
    clusters: Vec<String>,

    /// The folder of Lua health scripts that the shards will have
    #[arg(long, env = "ARGOSY_HEALTH_DIR", value_name = "DIR")]
    health_dir: Option<PathBuf>,

    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    access: Access,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Verdict> {
    let Options { clusters, health_dir, output, access } = &options;
    let selector = access.selector();
    let report = access
        .with("checking", health_dir.as_deref(), async |fleet, progress| {
            preflight(fleet, clusters, &selector, progress).await
        })
        .await?;
    match output.format() {
        Some(format) => format.print(&report),
        None => print(&text(&report)),
    }?;
    Ok(Verdict::good_if(obstacles(&report) == 0))
}

fn obstacles(report: &Preflight) -> usize {
    report.findings.iter().filter(|finding| finding.topic != Topic::Note).count()
}

fn text(report: &Preflight) -> String {
    let mut lines: Vec<_> = report.findings.iter().flat_map(finding).collect();
    let verdict = match obstacles(report) {
        0 => paint(style::GOOD, "nothing stands in the way"),
        count => paint(style::BAD, &format!("{} to settle first", counted(count, "finding"))),
    };
    let [applications, sets, clusters] =
        [(report.applications, "application"), (report.application_sets, "set"), (report.clusters, "cluster")]
            .map(|(count, noun)| counted(count, noun));
    lines.push(format!("Checked {applications} on {clusters}, and {sets}: {verdict}."));
    lines.join("\n") + "\n"
}

fn finding(Finding { topic, message, advice, cases }: &Finding) -> Vec<String> {
    let (label, colour) = match topic {
        Topic::Write => ("WRITE", style::BAD),
        Topic::Disagreement => ("DISAGREEMENT", style::BAD),
        Topic::Unsupported => ("UNSUPPORTED", style::WARNING),
        Topic::CannotTell => ("CANNOT TELL", style::WARNING),
        Topic::Note => ("NOTE", style::NOTE),
    };
    let mut lines = vec![format!("{} {}", paint(colour.bold(), label), paint(style::HEADING, message))];
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    cases.iter().for_each(|case| groups.entry(&case.details).or_default().push(case));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, cases)| (std::cmp::Reverse(cases.len()), cases[0]));
    let (shown, rest) = groups.split_at(groups.len().min(MOST_GROUPS));
    for (details, cases) in shown {
        lines.push(format!("  {}", harmless(&first_of(MOST_SUBJECTS, cases.iter().copied().map(subject)).join(", "))));
        lines.extend(first_of(MOST_DETAILS, details.iter().cloned()).iter().map(|it| format!("    {}", harmless(it))));
    }
    let more: usize = rest.iter().map(|(_, cases)| cases.len()).sum();
    lines.extend((more > 0).then(|| format!("  and {more} more, which -o json lists")));
    lines.extend([format!("  {} {}", paint(style::NOTE, "What to do:"), harmless(advice)), String::new()]);
    lines
}

fn subject(Case { subject, cluster, .. }: &Case) -> String {
    if cluster.is_empty() { subject.clone() } else { format!("{subject} on {cluster}") }
}
