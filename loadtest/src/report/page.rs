//! `report.html`: one file, with no script and nothing to fetch.

use std::collections::BTreeSet;

use super::{COSTS, OUTCOMES, Report, Run, plot::Plot};
use crate::{Options, meter::Usage, options::name_of};

const STYLE: &str = include_str!("style.css");
/// Samples at the ends of phases may follow others closely, and CPU time moves in steps of 10 ms.
const SHORTEST_RATE_S: f64 = 0.9;
const MOST_POINTS: f64 = 400.0;

pub(super) fn render(report: &Report) -> String {
    let Options { apps, clusters, shards, objects, source, seed, hooks, crds, .. } = &report.options;
    let (hooks, crds) = (hooks.unwrap_or_default(), crds.unwrap_or_default());
    let mut body = format!(
        "<h1>Load test</h1><p>Applications: {apps} ({}, {objects} objects each, {hooks} with a hook) · Clusters: \
         {clusters} · Unused CRDs: {crds} · Shards: {shards} · Cores: {} · Seed: {seed}</p>",
        name_of(source),
        report.cores,
    );
    if report.debug_build {
        body += "<p class=failed>This is a debug build. Its figures say nothing about a release.</p>";
    }
    for run in &report.runs {
        let class = if run.passed { "passed" } else { "failed" };
        body += &format!("<p class={class}>{}</p>", escape(&run.verdict().join("\n")));
    }
    body.extend(report.phase_names().into_iter().map(|name| phase(report, name)));
    body.extend(report.runs.iter().map(timeline));
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>Argosy load test</title><style>{STYLE}</style>{body}</html>\n"
    )
}

fn phase(report: &Report, name: &str) -> String {
    let phases = || report.runs.iter().filter_map(|run| Some((run.fleet, run.phase(name)?)));
    let main: Vec<_> = COSTS.into_iter().chain(OUTCOMES).collect();
    let others: BTreeSet<_> =
        phases().flat_map(|(_, phase)| phase.figures.keys().copied()).filter(|figure| !main.contains(figure)).collect();
    let curve = |percentiles: &[f64]| (0..).map(f64::from).zip(percentiles.iter().copied()).collect();
    let lines = phases().map(|(fleet, phase)| (fleet, curve(&phase.latency_percentiles_s))).collect();
    let plot = Plot { title: "Seconds until applied, by percentile", x_unit: "%", lines, bands: Vec::new() };
    let bottlenecks: String =
        phases().map(|(fleet, phase)| format!("<p><b>{fleet}</b> {}</p>", escape(&phase.bottleneck))).collect();
    format!(
        "<h2>{name}</h2>{bottlenecks}<section><div>{}<details><summary>More figures</summary>{}</details></div>{}</section>",
        table(&report.table(name, main)),
        table(&report.table(name, others)),
        plot.render(),
    )
}

fn table(rows: &[Vec<String>]) -> String {
    let row = |(line, cells): (usize, &Vec<String>)| {
        let tag = if line == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>", cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect::<String>())
    };
    format!("<table>{}</table>", rows.iter().enumerate().map(row).collect::<String>())
}

/// Takes a process's usage before and after a step, and the step's seconds.
type Reading = fn(&Usage, &Usage, f64) -> f64;

fn timeline(run: &Run) -> String {
    let Some(last) = run.samples.last() else { return String::new() };
    let mut samples: Vec<_> = run.samples.iter().collect();
    samples.dedup_by(|next, kept| next.time_s - kept.time_s < SHORTEST_RATE_S.max(last.time_s / MOST_POINTS));
    let plots: [(_, Reading); 5] = [
        ("CPU, in cores", |before, after, seconds| (after.cpu_s - before.cpu_s) / seconds),
        ("The fleet's memory, in MiB", |_, after, _| if after.is_fleet() { after.memory_mib } else { 0.0 }),
        ("Requests a second", |before, after, seconds| (after.requests - before.requests) as f64 / seconds),
        ("Open watches", |_, after, _| after.watches as f64),
        ("Open descriptors", |_, after, _| after.descriptors as f64),
    ];
    let plot = |(title, read): (&str, Reading)| {
        let line = |name: &String| {
            let points = samples.iter().zip(&samples[1..]).map(|(before, after)| {
                let [old, new] = [before, after].map(|sample| sample.processes.get(name).copied().unwrap_or_default());
                (after.time_s, read(&old, &new, after.time_s - before.time_s))
            });
            points.collect()
        };
        let lines = last.processes.keys().map(|name| (name.as_str(), line(name))).collect();
        let end_s = samples[samples.len() - 1].time_s;
        let bands = run.phases.iter().map(|phase| (phase.name, phase.start_s.min(end_s), phase.end_s.min(end_s)));
        Plot { title, x_unit: " s", lines, bands: bands.collect() }.render()
    };
    format!("<h2>{} over time</h2><section>{}</section>", run.fleet, plots.map(plot).concat())
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn a_log_in_a_failure_stays_text() {
        let mut report = Report::new(&Options::parse_from(["run", "--scenario=idle", "--out=report"]));
        report.add(Run::new("argosy", Some("<script>".into()), Vec::new(), Vec::new(), Vec::new()));
        let page = render(&report);
        assert!(page.contains("FAILED\n&lt;script&gt;") && !page.contains("<script"), "{page}");
    }
}
