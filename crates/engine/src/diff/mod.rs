//! Whether a live object is what its manifest says.

mod ignore;
mod jq;
mod known_types;
mod last_applied;
pub(crate) mod owners;
pub(crate) mod prediction;
mod projection;
mod proof;
mod quantity;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use argosy_model::settings::TrackingMethod;
pub use ignore::remove_selected;
pub(crate) use ignore::{IgnoreRules, Ignored};
pub(crate) use last_applied::last_applied;
pub use owners::FIELD_MANAGER;
use owners::{Owners, entries, is_our_apply};
pub(crate) use quantity::thousandths;
use serde_json::Value;

use crate::desired::{LAST_APPLIED, Manifest, tidy};
use crate::digest::Digest;
use crate::json::{self, Path, Step};
use crate::kinds::is_built_in;
use crate::tracking::{INSTALLATION_ID, TRACKING_ID};
use crate::write::ownership;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Differs(Drift),
    /// Only a dry-run can tell.
    InDoubt(Drift),
    /// An ignore rule failed on this object.
    Error(String),
}

/// The first field that was found to differ. It never holds a value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift {
    pub field: String,
    /// Who set the live value, if it was not us.
    pub manager: Option<String>,
}

impl Drift {
    fn under(mut self, parent: &str) -> Self {
        self.field.insert_str(0, parent);
        self
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.field.trim_start_matches('.'))?;
        self.manager.iter().try_for_each(|manager| write!(f, ", set by {manager}"))
    }
}

/// The hash of what matters in a live object, and the verdict that can be had without the server.
/// `known` is the last such pair for this manifest: while the hash stays, so does the verdict.
pub(crate) fn judge(manifest: &Manifest, live: &Value, known: Option<(Digest, &Verdict)>) -> (Digest, Verdict) {
    let pair = match Pair::new(manifest, live, live) {
        Ok(pair) => pair,
        Err(message) => return (Digest::default(), Verdict::Error(message)),
    };
    let owners = Owners::of(entries(live));
    let removed =
        last_applied(live, &manifest.key).and_then(|last| last_applied::removed(&last, &pair.wanted, &pair.live));
    let mut projection = projection::project(&pair.live, &pair.wanted, &owners);
    // Such a field is neither wanted nor ours, so nothing else would show that it has gone.
    if let Some(drift) = &removed {
        projection = Digest::of([projection.as_bytes(), drift.field.as_bytes()]);
    }
    if let Some((_, verdict)) = known.filter(|(known, _)| *known == projection) {
        return (projection, verdict.clone());
    }
    // The paths of an entry for another version may not be those of this one.
    let other_version = |entry: &Value| is_our_apply(entry) && entry["apiVersion"] != pair.wanted["apiVersion"];
    let verdict = match (removed, proof::prove(&pair.wanted, &pair.live, &owners, is_built_in(&manifest.key.group))) {
        (Some(drift), _) => Verdict::Differs(drift),
        (None, Err(drift)) => Verdict::InDoubt(drift),
        (None, Ok(())) if entries(live).iter().any(other_version) => {
            Verdict::InDoubt(Drift::default().under("apiVersion"))
        }
        (None, Ok(())) => Verdict::Same,
    };
    (projection, verdict)
}

/// Whether `result`, the answer to a dry-run apply over `live`, shows that a sync would change nothing.
pub fn is_confirmed(manifest: &Manifest, live: &Value, result: &Value) -> bool {
    let owners = Owners::of(entries(live).iter().chain(entries(result)));
    let project =
        |object| Pair::new(manifest, object, live).map(|pair| projection::project(&pair.live, &pair.wanted, &owners));
    project(live).is_ok_and(|before| Ok(before) == project(result)) && !ownership::lingers(live, result)
}

/// A manifest and a live object, without what is not compared.
struct Pair<'a> {
    wanted: Value,
    live: Cow<'a, Value>,
}

impl<'a> Pair<'a> {
    /// `marked` decides which tracking marks count: the answer to a dry-run always has them all.
    fn new(manifest: &Manifest, live: &'a Value, marked: &Value) -> Result<Self, String> {
        let mut wanted = manifest.body();
        let mut places = manifest.ignored.find(&wanted, live)?;
        known_types::add_equivalent(&mut places, &manifest.ignored.known_types, &wanted, live);
        for path in unmarked(manifest, &wanted, marked) {
            places.wanted.push(path.clone());
            places.live.push(path);
        }
        json::remove_all(&mut wanted, places.wanted);
        let mut live = Cow::Borrowed(live);
        if !places.live.is_empty() {
            json::remove_all(live.to_mut(), places.live);
            drop_empty_metadata(live.to_mut());
            drop_empty_metadata(&mut wanted);
        }
        // Client-side apply has stored the duplicates that the manifest is rid of. Removing them would restart Pods.
        let was_client_side = !live["metadata"]["annotations"][LAST_APPLIED].is_null();
        if was_client_side && is_built_in(&manifest.key.group) && !manifest.key.is_crd() {
            tidy(live.to_mut());
        }
        Ok(Self { wanted, live })
    }
}

/// The tracking marks that Argo CD would not hold against an object: it never marks a CRD,
/// and lets the instance label of an earlier tracking method stand for the annotation.
fn unmarked(manifest: &Manifest, wanted: &Value, live: &Value) -> Vec<Path> {
    let tracking = &manifest.setting.tracking;
    let label = tracking.instance_label_key.as_str();
    let path = |map: &str, name: &str| ["metadata", map, name].map(|step| Step::Field(step.to_owned())).to_vec();
    let has = |object: &Value, map: &str, name: &str| !object["metadata"][map][name].is_null();
    let is_crd = manifest.key.is_crd();
    let by_label = tracking.method != TrackingMethod::Label && has(live, "labels", label);

    let mut paths = Vec::new();
    if is_crd || by_label && !has(live, "annotations", TRACKING_ID) {
        paths.extend([path("annotations", TRACKING_ID), path("annotations", INSTALLATION_ID)]);
    }
    let left_over =
        by_label && !has(wanted, "labels", label) && live["metadata"]["labels"][label] == *manifest.setting.instance;
    if left_over || is_crd && tracking.method != TrackingMethod::Annotation {
        paths.push(path("labels", label));
    }
    paths
}

fn drop_empty_metadata(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
    }
}
