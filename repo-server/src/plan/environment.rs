//! Argo CD's build environment, and its substitution into a source's fields.

use std::sync::LazyLock;

use argosy_model::source::Source;
use argosy_proto::repo::Application;
use regex::{Captures, Regex};

#[derive(Clone)]
pub(super) struct Environment(pub(super) Vec<(String, String)>);

impl Environment {
    pub(super) fn new(application: &Application, source: &Source, revision: &str) -> Self {
        let short = |length| revision.get(..length).unwrap_or(revision);
        let variables = [
            ("ARGOCD_APP_NAME", application.instance_name.as_str()),
            ("ARGOCD_APP_NAMESPACE", &application.destination_namespace),
            ("ARGOCD_APP_PROJECT_NAME", &application.project),
            ("ARGOCD_APP_REVISION", revision),
            ("ARGOCD_APP_REVISION_SHORT", short(7)),
            ("ARGOCD_APP_REVISION_SHORT_8", short(8)),
            ("ARGOCD_APP_SOURCE_REPO_URL", &source.repo_url),
            ("ARGOCD_APP_SOURCE_PATH", &source.path),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", &source.target_revision),
        ];
        Self(variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Replaces `$NAME` and `${NAME}`. An unknown name gives nothing, and `$$` gives `$`.
    pub(super) fn substitute(&self, text: &str) -> String {
        // As in a shell, a digit or one of a few signs is a whole name. An unclosed `${` is dropped.
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-])|([A-Za-z0-9_]+)|\{)").expect("the pattern is valid")
        });
        let value = |found: &Captures| match found.iter().skip(1).flatten().next().map(|name| name.as_str()) {
            Some("$") => "$",
            name => self.0.iter().find(|(known, _)| Some(known.as_str()) == name).map_or("", |(_, value)| value),
        };
        VARIABLE.replace_all(text, |found: &Captures| value(found)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutes_as_argo_cd_does() {
        let environment = Environment(vec![("A".into(), "$B".into()), ("B".into(), "b".into())]);
        for (text, expected) in [
            ("$A-${B}c", "$B-bc"),
            ("$Ax$UNKNOWN.", "."),
            ("x$$A", "x$A"),
            ("$12", "2"),
            ("5$ $(id) $", "5$ $(id) $"),
            ("a${}b${c", "abc"),
        ] {
            assert_eq!(environment.substitute(text), expected, "{text}");
        }
    }
}
