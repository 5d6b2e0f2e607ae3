//! What the server holds against an object that it calls invalid.

use argosy_kubernetes::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Refusal {
    /// It does not fit the kind's schema, whatever the state of the cluster.
    Shape,
    /// Its values fail validation.
    Values,
    /// It would be fine as a new object, but the live one cannot become it.
    Immutable,
    /// An admission rule denied it, or its port or address is taken, which an earlier wave might change.
    Denied,
}

impl Refusal {
    /// The server gives no code for these distinctions, only words.
    pub(super) fn of(error: &Error) -> Option<Self> {
        let message = error.to_string();
        let says = |words: &&str| message.contains(words);
        let is_frozen = |cause: &argosy_kubernetes::Cause| {
            ["immutable", "may not change", "may not be changed", "updates to ", "pod updates", "cannot change"]
                .iter()
                .any(|words| cause.message.contains(words))
        };
        Some(match error.code() {
            _ if error.kind() != ErrorKind::Invalid => return None,
            _ if ["admission webhook", "ValidatingAdmissionPolicy", "PodSecurity", "already allocated"]
                .iter()
                .any(says) =>
            {
                Self::Denied
            }
            Some(422) if error.causes().iter().any(is_frozen) => Self::Immutable,
            Some(422) => Self::Values,
            _ => Self::Shape,
        })
    }
}

/// The paths of the fields that the kind's schema lacks.
pub(super) fn unknown_fields(message: &str) -> impl Iterator<Item = &str> {
    message.lines().filter_map(|line| {
        let before = line.strip_suffix(": field not declared in schema")?;
        Some(before.rsplit_once("): ").map_or(before, |(_, path)| path).trim_start())
    })
}

#[cfg(test)]
mod tests {
    use super::unknown_fields;

    #[test]
    fn unknown_fields_are_read_from_both_forms() {
        let lead = "failed to create typed patch object (n/a; apps/v1, Kind=Deployment)";
        let one = format!("{lead}: .spec.x: field not declared in schema");
        let two = format!(
            "{lead}: errors:\n  .a: field not declared in schema\n  .b[name=\"c\"].d: field not declared in schema"
        );
        assert_eq!(unknown_fields(&one).collect::<Vec<_>>(), [".spec.x"]);
        assert_eq!(unknown_fields(&two).collect::<Vec<_>>(), [".a", ".b[name=\"c\"].d"]);
    }
}
