//! `resource.exclusions` and `resource.inclusions`.

use serde::Deserialize;

use super::reader::{ARGOCD, Pass, yaml_in_any_case};
use crate::glob::{self, Glob};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ResourceFilter {
    exclusions: Vec<Rule>,
    inclusions: Vec<Rule>,
}

/// An empty list matches everything.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    kinds: Vec<String>,
    clusters: Vec<String>,
}

impl ResourceFilter {
    pub(super) fn read(pass: &mut Pass) -> Self {
        Self {
            exclusions: pass.guard(ARGOCD, "resource.exclusions", rules).unwrap_or_default(),
            inclusions: pass.guard(ARGOCD, "resource.inclusions", rules).unwrap_or_default(),
        }
    }

    pub(super) fn excludes(&self, group: &str, kind: &str, server: &str) -> bool {
        let always = matches!(
            (group, kind),
            ("events.k8s.io" | "metrics.k8s.io", _) | ("", "Event") | ("coordination.k8s.io", "Lease")
        );
        let on_cluster = |rule: &&Rule| any_glob(&rule.clusters, server);
        // Inclusions restrict only the clusters that they name.
        let mut inclusions = self.inclusions.iter().filter(on_cluster).peekable();
        always
            || self.exclusions.iter().filter(on_cluster).any(|rule| rule.covers(group, kind))
            || (inclusions.peek().is_some() && !inclusions.any(|rule| rule.covers(group, kind)))
    }
}

impl Rule {
    fn covers(&self, group: &str, kind: &str) -> bool {
        (self.kinds.is_empty() || self.kinds.iter().any(|listed| listed == "*" || listed == kind))
            && any_glob(&self.api_groups, group)
    }
}

fn any_glob(patterns: &[String], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, text))
}

fn rules(text: &str) -> Result<Vec<Rule>, String> {
    let rules: Vec<Rule> = yaml_in_any_case(text, &["apiGroups", "kinds", "clusters"])?;
    for pattern in rules.iter().flat_map(|rule| rule.api_groups.iter().chain(&rule.clusters)) {
        Glob::new(pattern).map_err(|error| error.to_string())?;
    }
    Ok(rules)
}
