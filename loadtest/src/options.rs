//! The command line.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::{Parser, ValueEnum, builder::RangedU64ValueParser};
use serde::Serialize;

use crate::{scenarios::Scenario, workload::Source};

#[derive(Clone, Debug, Parser, Serialize)]
pub struct Options {
    /// What to run after the first sync, in this order
    #[arg(long = "scenario", value_name = "NAME", required = true, num_args = 1.., value_delimiter = ',')]
    pub(crate) scenarios: Vec<Scenario>,
    /// The folder for report.json, report.html and the services' logs
    #[arg(long, value_name = "DIR")]
    #[serde(skip)]
    pub(crate) out: PathBuf,
    /// Applications, spread evenly over the clusters
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = within(1, 1_000_000))]
    pub(crate) apps: usize,
    /// Destination clusters
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(1, 10_000))]
    pub(crate) clusters: usize,
    /// Argosy's shards
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(1, 100))]
    pub(crate) shards: usize,
    /// How the applications are rendered
    #[arg(long, value_enum, default_value_t = Source::Kustomize)]
    pub(crate) source: Source,
    /// Objects for each application: a ConfigMap, a Deployment, a Service, then more ConfigMaps
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = within(2, 1000))]
    pub(crate) objects: usize,
    /// Applications with a PreSync hook [default: a tenth with scale or chaos, else 0]
    #[arg(long, value_name = "N")]
    pub(crate) hooks: Option<usize>,
    /// Unused CRDs on each cluster [default: 500 with crds, else 0]
    #[arg(long, value_name = "N")]
    pub(crate) crds: Option<usize>,
    /// Argosy's budget of watches for each cluster, and for each API group
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub(crate) watch_limit: u64,
    /// Chooses the applications to change, and the victims of chaos
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// The binary to test [default: the one beside this]
    #[arg(long, value_name = "BINARY")]
    #[serde(skip)]
    pub(crate) argosy: Option<PathBuf>,
    /// Run the same on Argo CD, and report ratios. Its controller serves metrics on every interface
    #[arg(long, value_name = "argocd=BINARY", value_parser = peer)]
    #[serde(skip)]
    pub(crate) peer: Option<PathBuf>,
    /// Fail once nothing has moved for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    pub(crate) patience: u64,
    /// Damage the clusters before the check, to see it fail
    #[arg(long, conflicts_with = "kubeconfig")]
    pub(crate) sabotage: bool,

    /// The length of idle
    #[arg(long, value_name = "SECONDS", default_value_t = 180, help_heading = "Scenarios")]
    pub(crate) idle_seconds: u64,
    /// Commits in commit-file
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(1, 10_000), help_heading = "Scenarios")]
    pub(crate) commits: usize,
    /// Edits in drift
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 10_000), help_heading = "Scenarios")]
    pub(crate) drifts: usize,
    /// Changes in churn
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = within(2, 1 << 30), help_heading = "Scenarios")]
    pub(crate) churn_changes: usize,
    /// Changes each second in churn and soak
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = within(1, 100_000), help_heading = "Scenarios")]
    pub(crate) churn_rate: usize,
    /// The round trip to each cluster in latency
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 100, help_heading = "Scenarios")]
    pub(crate) latency_ms: u64,
    /// The length of soak
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, help_heading = "Scenarios")]
    pub(crate) soak_seconds: u64,

    /// Load the fleet that runs on this cluster, and start none
    #[arg(long, value_name = "FILE", conflicts_with_all = ["peer", "argosy", "shards", "crds", "hooks", "watch_limit"])]
    #[arg(help_heading = "A deployed fleet")]
    #[serde(skip)]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// Its control namespace
    #[arg(long, value_name = "NAME", default_value = "argocd", help_heading = "A deployed fleet")]
    pub(crate) namespace: String,
    /// A repository that it can read, and you can push a branch to [default: one served on loopback]
    #[arg(long, value_name = "URL", requires = "kubeconfig", help_heading = "A deployed fleet")]
    #[serde(skip)]
    pub(crate) repo_url: Option<String>,
    /// Its /api/webhook, by plain HTTP [default: it polls]
    #[arg(long, value_name = "URL", requires = "kubeconfig", help_heading = "A deployed fleet")]
    #[serde(skip)]
    pub(crate) webhook_url: Option<String>,
}

impl Options {
    /// Checks the options against each other, and fills in the defaults that depend on the scenarios.
    pub(crate) fn resolve(&self) -> anyhow::Result<Self> {
        let moves_slots = self.has(Scenario::Scale) || self.has(Scenario::Chaos);
        let hooks = self.hooks.unwrap_or(if moves_slots { self.apps.div_ceil(10).min(self.apps - 1) } else { 0 });
        let crds = self.crds.unwrap_or(if self.has(Scenario::Crds) { 500 } else { 0 });
        ensure!(hooks < self.apps, "--hooks must be less than --apps: drift and commit-file need one without");
        ensure!(self.clusters <= self.apps, "--clusters must not be more than --apps");
        if self.kubeconfig.is_some()
            && let Some(scenario) = self.scenarios.iter().find(|scenario| scenario.needs_own_fleet())
        {
            bail!("the scenario {} cannot run with --kubeconfig", name_of(scenario));
        }
        if let Some(url) = &self.webhook_url {
            ensure!(url.starts_with("http://"), "--webhook-url must start with http://, as a port-forward does");
        }
        Ok(Self { hooks: Some(hooks), crds: Some(crds), ..self.clone() })
    }

    pub(crate) fn has(&self, scenario: Scenario) -> bool {
        self.scenarios.contains(&scenario)
    }
}

/// As it is spelled on the command line.
pub(crate) fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn peer(text: &str) -> anyhow::Result<PathBuf> {
    text.strip_prefix("argocd=").map(PathBuf::from).context("expected argocd=BINARY")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(line: &str) -> anyhow::Result<Options> {
        Options::try_parse_from(format!("run --out report {line}").split(' '))?.resolve()
    }

    #[test]
    fn scenarios_bring_what_they_need() {
        let sizes = |line| resolve(line).map(|options| (options.hooks, options.crds)).unwrap();
        assert_eq!(sizes("--scenario idle drift"), (Some(0), Some(0)));
        assert_eq!(sizes("--scenario chaos,crds"), (Some(10), Some(500)));
        assert_eq!(sizes("--scenario scale --scenario crds --apps 1 --crds 7"), (Some(0), Some(7)));
    }

    #[test]
    fn what_cannot_work_is_refused() {
        for (line, complaint) in [
            ("--scenario chaos --kubeconfig file", "chaos cannot run"),
            ("--scenario idle --apps 2 --clusters 3", "--clusters"),
            ("--scenario idle --apps 2 --hooks 2", "--hooks"),
            ("--scenario idle --peer flux=flux", "argocd=BINARY"),
        ] {
            assert!(resolve(line).unwrap_err().to_string().contains(complaint), "{line}");
        }
    }
}
