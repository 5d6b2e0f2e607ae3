//! The result: as JSON, as a page, and as text.

mod page;
mod plot;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    path::Path,
};

use serde::Serialize;

use crate::{
    Finding, Options,
    figures::{Figures, Phase, cores},
    meter::Sample,
};

const FORMAT_VERSION: u32 = 1;
const FINDINGS_SHOWN: usize = 20;
/// The figures of which less is better. They have ratios, and are the ones that are printed.
const COSTS: [&str; 9] = [
    "wall_s",
    "latency_p50_s",
    "latency_p99_s",
    "cpu_s",
    "memory_mib",
    "memory_peak_mib",
    "requests",
    "writes",
    "watches",
];
/// Printed too, where a scenario has them.
const OUTCOMES: [&str; 5] =
    ["events_per_shard_cpu_s", "slowdown", "memory_growth", "descriptors_growth", "disk_growth"];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    passed: bool,
    /// The fleet's binary usually has the same profile as this one.
    debug_build: bool,
    cores: usize,
    options: Options,
    /// The peer's figure over Argosy's, by phase. There is none where Argosy's is 0.
    ratios: BTreeMap<&'static str, Figures>,
    runs: Vec<Run>,
}

#[derive(Serialize)]
pub(crate) struct Run {
    fleet: &'static str,
    passed: bool,
    /// Why a scenario did not finish.
    failure: Option<String>,
    findings: Vec<Finding>,
    phases: Vec<Phase>,
    samples: Vec<Sample>,
}

impl Run {
    pub(crate) fn new(
        fleet: &'static str,
        failure: Option<String>,
        findings: Vec<Finding>,
        phases: Vec<Phase>,
        samples: Vec<Sample>,
    ) -> Self {
        Self { fleet, passed: failure.is_none() && findings.is_empty(), failure, findings, phases, samples }
    }

    /// Of a repeated scenario, the last counts.
    fn phase(&self, name: &str) -> Option<&Phase> {
        self.phases.iter().rfind(|phase| phase.name == name)
    }

    /// Its first line says whether it passed.
    fn verdict(&self) -> Vec<String> {
        let findings = self.findings.iter().take(FINDINGS_SHOWN);
        let more = self.findings.len().saturating_sub(FINDINGS_SHOWN);
        let mut lines = vec![format!("{}: {}", self.fleet, if self.passed { "check passed" } else { "FAILED" })];
        lines.extend(self.failure.clone());
        lines.extend(findings.map(|finding| format!("{:?}: {}", finding.flaw, finding.subject)));
        lines.extend((more > 0).then(|| format!("and {more} more in report.json")));
        lines
    }
}

impl Report {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            version: FORMAT_VERSION,
            passed: true,
            debug_build: cfg!(debug_assertions),
            cores: cores(),
            options: options.clone(),
            ratios: BTreeMap::new(),
            runs: Vec::new(),
        }
    }

    pub fn passed(&self) -> bool {
        self.passed
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.runs.iter().flat_map(|run| &run.findings)
    }

    pub(crate) fn add(&mut self, run: Run) {
        self.passed &= run.passed;
        for ours in self.runs.iter().flat_map(|first| &first.phases) {
            self.ratios.extend(run.phase(ours.name).map(|theirs| (ours.name, ratios(&ours.figures, &theirs.figures))));
        }
        self.runs.push(run);
    }

    pub(crate) fn write(&self, folder: &Path) -> anyhow::Result<()> {
        fs::write(folder.join("report.json"), serde_json::to_vec_pretty(self)?)?;
        Ok(fs::write(folder.join("report.html"), page::render(self))?)
    }

    /// In the order in which they ran.
    fn phase_names(&self) -> Vec<&'static str> {
        let mut seen = BTreeSet::new();
        self.runs.iter().flat_map(|run| &run.phases).map(|phase| phase.name).filter(|&name| seen.insert(name)).collect()
    }

    /// A heading, then a row for each of `figures` that the phase has.
    fn table<'a>(&self, phase: &str, figures: impl IntoIterator<Item = &'a str>) -> Vec<Vec<String>> {
        let has_ratios = self.runs.len() > 1;
        let heading =
            [phase].into_iter().chain(self.runs.iter().map(|run| run.fleet)).chain(has_ratios.then_some("ratio"));
        let row = |figure: &str| {
            let values: Vec<_> = self.runs.iter().map(|run| run.phase(phase)?.figures.get(figure).copied()).collect();
            let ratio = self.ratios.get(phase).and_then(|ratios| ratios.get(figure));
            let mut row = vec![figure.to_owned()];
            row.extend(values.iter().map(|value| value.map(number).unwrap_or_default()));
            row.extend(has_ratios.then(|| ratio.map(|&ratio| format!("{}×", number(ratio))).unwrap_or_default()));
            values.iter().any(Option::is_some).then_some(row)
        };
        [heading.map(String::from).collect()].into_iter().chain(figures.into_iter().filter_map(row)).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for phase in self.phase_names() {
            for (line, row) in self.table(phase, COSTS.into_iter().chain(OUTCOMES)).iter().enumerate() {
                write!(out, "\n{:26}", format!("{}{}", if line == 0 { "" } else { "  " }, row[0]))?;
                row[1..].iter().try_for_each(|cell| write!(out, "{cell:>10}"))?;
            }
            writeln!(out)?;
        }
        self.runs.iter().try_for_each(|run| write!(out, "\n{}", run.verdict().join("\n  ")))?;
        write!(out, "\nReport: {}", self.options.out.join("report.html").display())
    }
}

fn ratios(ours: &Figures, theirs: &Figures) -> Figures {
    let ratio = |figure| Some((figure, theirs.get(figure)? / ours.get(figure).filter(|&&ours| ours > 0.0)?));
    COSTS.into_iter().filter_map(ratio).collect()
}

/// With three significant digits, or all that are before the point.
fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.*}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_needs_both_figures_and_a_divisor() {
        let ours = [("cpu_s", 2.0), ("writes", 0.0), ("requests", 5.0), ("slowdown", 1.0)].into();
        let theirs = [("cpu_s", 30.0), ("writes", 9.0), ("slowdown", 2.0)].into();
        assert_eq!(ratios(&ours, &theirs), [("cpu_s", 15.0)].into());
    }

    #[test]
    fn numbers_are_short() {
        assert_eq!([0.0, 0.012345, 1.5, 12.34, 5100.4].map(number), ["0", "0.0123", "1.50", "12.3", "5100"]);
    }
}
