//! The Kubernetes version and APIs that Helm is told of.

use super::Context;
use super::chart::Reach;
use crate::failure::{Failure, Result};

/// A source's own `kubeVersion` and `apiVersions`, which replace the destination's.
pub(super) struct Overrides<'a> {
    pub(super) kube_version: &'a str,
    pub(super) api_versions: &'a [String],
}

/// Adds flags for what the charts can see, and tells whether that depends on the destination.
pub(super) fn add_flags(
    context: &Context,
    overrides: &Overrides,
    reach: Reach,
    prefix: &str,
    arguments: &mut Vec<String>,
) -> Result<bool> {
    let destination = context.request.capabilities.as_ref();
    let (own_version, own_apis) = (!overrides.kube_version.is_empty(), !overrides.api_versions.is_empty());
    let version = destination.filter(|_| !own_version).map_or(overrides.kube_version, |it| &it.kube_version);
    let apis = destination.filter(|_| !own_apis).map_or(overrides.api_versions, |it| &it.api_versions);
    if reach.kube_version && !version.is_empty() {
        arguments.push(format!("--{prefix}kube-version={}", numbers(version)?));
    }
    if reach.api_versions {
        let mut apis: Vec<_> = apis.iter().collect();
        apis.sort();
        apis.dedup();
        arguments.extend(apis.into_iter().map(|api| format!("--{prefix}api-versions={api}")));
    }
    Ok((reach.kube_version && !own_version) || (reach.api_versions && !own_apis))
}

/// Drops a vendor's suffix, which a chart's version constraint would take for a pre-release.
pub(super) fn numbers(version: &str) -> Result<&str> {
    let rest = version.trim().trim_start_matches('v');
    let numbers =
        rest.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default().trim_end_matches('.');
    if numbers.contains('.') && !numbers.split('.').any(str::is_empty) {
        Ok(numbers)
    } else {
        Err(Failure::invalid(format!("could not parse the Kubernetes version {version:?}")))
    }
}

#[cfg(test)]
mod tests {
    use super::numbers;

    #[test]
    fn keeps_the_numbers_of_a_version() {
        for (version, expected) in
            [("v1.34.1-eks-1a2b", Some("1.34.1")), ("1.30+", Some("1.30")), ("1", None), ("latest", None)]
        {
            assert_eq!(numbers(version).ok(), expected, "{version}");
        }
    }
}
