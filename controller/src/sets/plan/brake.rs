//! Which Applications go, and whether they are too many to go unasked.

use argosy_model::application::Metadata;
use argosy_model::settings::DeletionBrake;
use jiff::Timestamp;

use super::Desired;
use crate::sets::family::Children;

pub(in crate::sets) const APPROVAL: &str = "argocd.argoproj.io/deletion-approved";
const MOST_NAMED: usize = 50;

#[derive(Debug, PartialEq, Eq)]
pub(in crate::sets) enum Deletions {
    Free(Vec<String>),
    /// The approval is used up once they are done.
    Approved(Vec<String>),
    /// With the condition's message.
    Held(String),
}

/// Whether an approval would now release more than the condition, `told`, says.
pub(in crate::sets) fn outgrows(doomed: &[String], told: &str) -> bool {
    told.split(' ').next().and_then(|count| count.parse().ok()).is_none_or(|count| doomed.len() > count)
}

/// `held_since` is when the brake came on, if it is on.
pub(in crate::sets) fn decide(
    desired: &Desired,
    children: &Children,
    set: &Metadata,
    brake: DeletionBrake,
    held_since: Option<Timestamp>,
) -> Deletions {
    let living = children.iter().filter(|(_, child)| !child.is_deleting);
    let (kept, doomed): (Vec<_>, Vec<_>) = living.partition(|(name, _)| desired.applications.contains_key(*name));
    let doomed: Vec<_> = doomed.into_iter().map(|(name, _)| name.clone()).collect();
    // Those made in place of the doomed must not water their share down.
    let total =
        doomed.len() + kept.iter().filter(|(_, child)| held_since.is_none_or(|since| child.created < since)).count();
    if doomed.len() < brake.minimum.max(1) as usize || doomed.len() * 100 < total * brake.percent as usize {
        return Deletions::Free(doomed);
    }
    let approved = set.annotations.get(APPROVAL).and_then(|time| time.parse::<Timestamp>().ok());
    if approved.zip(held_since).is_some_and(|(approved, since)| approved >= since) {
        return Deletions::Approved(doomed);
    }
    let (named, more) = doomed.split_at(doomed.len().min(MOST_NAMED));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    Deletions::Held(format!(
        "{} Applications would be deleted: {}{more}. To approve, set the annotation {APPROVAL} to the current time, as in RFC 3339",
        doomed.len(),
        named.join(", "),
    ))
}
