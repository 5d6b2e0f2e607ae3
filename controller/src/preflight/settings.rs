//! Keys of Argo CD's ConfigMaps that Argosy would read otherwise, or not at all. Pure.

use argosy_model::duration;
use argosy_model::scalar::parse_bool;
use argosy_model::settings::params::{self, Param, Support};
use argosy_model::settings::{ConfigMaps, IgnoreStatus, SettingsReader};

use super::findings::{Found, Topic};

const ARGOCD: &str = "argocd-cm";

const EVENT_LABELS: &str = "resource.includeEventLabelKeys";

pub(super) fn examine(maps: &ConfigMaps) -> Vec<Found> {
    let mut reader = SettingsReader::default();
    let settings = reader.read(maps);
    let message = match settings.blocking_error() {
        Some(_) => "A setting is not valid, and Argosy would sync nothing until it is",
        None => "A setting is not valid, and Argosy would use its default",
    };
    let invalid = Topic::Unsupported.found(message, "Mend its value.").about("settings");
    let mut found = Vec::from_iter(invalid.details(reader.problems().to_vec()).if_detailed());

    let ignored = |map: &str, key: &str, advice: &str| {
        Topic::Unsupported
            .found(format!("{key} has no effect in Argosy"), sentence(advice))
            .about(format!("ConfigMap {map}"))
    };
    for param in params::all() {
        if let (Support::Otherwise(advice), Some(value)) = (param.support, stored(maps, &param))
            && !is_same(value, param.default)
        {
            found.push(ignored(home(&param), param.key, advice));
        }
    }
    if maps.get(ARGOCD).and_then(|data| data.get(EVENT_LABELS)).is_some_and(|keys| !keys.trim().is_empty()) {
        found.push(ignored(ARGOCD, EVENT_LABELS, "Select Argosy's Events by the Application that they are about."));
    }
    if settings.compare_options.ignore_resource_status_field != IgnoreStatus::All {
        let advice = "Remove it. Argosy neither applies nor compares a status that is in git.";
        found.push(ignored(ARGOCD, "ignoreResourceStatusField of resource.compareoptions", advice));
    }

    let tools = &settings.tools;
    let binaries = tools.kustomize_versions.keys().filter(|key| !key.starts_with("kustomize.buildOptions."));
    let runs_plugins =
        ["--enable-alpha-plugins", "--enable-exec"].iter().any(|it| tools.kustomize_build_options.contains(it));
    let keys = binaries.cloned().chain(runs_plugins.then(|| "kustomize.buildOptions".to_owned()));
    let advice = "Put them into the image of Argosy's repo-servers, or into a volume of theirs, at the same paths.";
    let programs = Topic::Note.found("Renders may need programs that Argosy's image lacks", advice);
    found.extend(programs.about(format!("ConfigMap {ARGOCD}")).details(keys).if_detailed());
    found
}

/// The ConfigMap that has the option's key.
pub(super) fn home(param: &Param) -> &'static str {
    if param.key.starts_with("timeout.") { ARGOCD } else { "argocd-cmd-params-cm" }
}

pub(super) fn stored<'a>(maps: &'a ConfigMaps, param: &Param) -> Option<&'a str> {
    maps.get(home(param))?.get(param.key).map(String::as_str).filter(|value| !value.trim().is_empty())
}

/// A flag has in seconds what its key has as a duration.
pub(super) fn is_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.trim().trim_matches(['"', '\'']).replace(' ', ""));
    let seconds = |text: &str| text.parse().ok().or_else(|| Some(duration::parse(text).ok()?.as_secs()));
    a == b
        || seconds(&a).is_some_and(|a| Some(a) == seconds(&b))
        || parse_bool(&a).is_some_and(|a| Some(a) == parse_bool(&b))
}

pub(super) fn sentence(advice: &str) -> String {
    let mut letters = advice.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_would_change_something_is_reported() {
        for (map, key, value, expected) in [
            (ARGOCD, "timeout.hard.reconciliation", "0", ""),
            (ARGOCD, "timeout.hard.reconciliation", "24h", "timeout.hard.reconciliation has no effect"),
            (ARGOCD, EVENT_LABELS, "", ""),
            (ARGOCD, "resource.exclusions", "[", "sync nothing"),
            (ARGOCD, "resource.compareoptions", "ignoreResourceStatusField: none", "ignoreResourceStatusField"),
            (ARGOCD, "kustomize.path.v4", "/custom-tools/kustomize", "programs"),
            ("argocd-cmd-params-cm", "hydrator.enabled", "False", ""),
            ("argocd-cmd-params-cm", "hydrator.enabled", "true", "hydrator.enabled has no effect"),
            ("argocd-cmd-params-cm", "application.namespaces", "team-*", ""),
            ("argocd-cmd-params-cm", "controller.status.processors", "50", ""),
        ] {
            let found = examine(&[(map.to_owned(), [(key.to_owned(), value.to_owned())].into())].into());
            let said: String = found.iter().map(|found| found.message.as_str()).collect();
            assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{key}={value}: {said}");
        }
    }
}
