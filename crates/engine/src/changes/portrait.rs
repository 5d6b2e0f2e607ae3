//! One object of an application as it is and as a sync would leave it, in line with its sync status.

use argosy_model::status::{ResourceStatus, SyncCode};
use serde_json::Value;

use super::mask_secrets;
use crate::desired::{LAST_APPLIED, Manifest};
use crate::diff::{self, Verdict, prediction};
use crate::live::Object;
use crate::write::secrecy;

/// They change with every write, and git has no say in them.
const BOOKKEEPING: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Equal,
    Create,
    Change,
    Prune,
    /// A hook, or an object whose manifest is unknown or not permitted.
    Uncompared,
}

/// Secret values are masked in all of it.
#[derive(Debug)]
pub struct Portrait {
    pub outlook: Outlook,
    /// The whole object.
    pub live: Option<Value>,
    pub manifest: Option<Value>,
    /// The live object without its status, the server's bookkeeping and ignored differences.
    pub before: Option<Value>,
    /// Other than `before` only in what a sync would change.
    pub after: Option<Value>,
    /// What the two cannot show.
    pub note: String,
}

/// What a shard knows of an object without reading it.
#[derive(Clone, Debug)]
pub struct Subject {
    pub status: ResourceStatus,
    pub object: Object,
}

impl Subject {
    /// The manifest to try on the server, if `live` may differ from it.
    pub fn in_question(&self, live: &Value) -> Option<&std::sync::Arc<Manifest>> {
        self.object
            .manifest
            .as_ref()
            .filter(|manifest| self.is_compared() && self.verdict(manifest, live) != Verdict::Same)
    }

    /// `live` has just been read. `dry_run` is the server's answer to a manifest that was in question, or its refusal.
    pub fn portray(
        &self,
        live: Option<Value>,
        dry_run: Option<Result<Value, String>>,
        masked_annotations: &[String],
    ) -> Result<Portrait, String> {
        let manifest = self.object.manifest.as_deref().filter(|_| self.is_compared());
        let body = manifest.map(Manifest::body);
        let (outlook, before, after, note) = match (manifest, &live) {
            (Some(manifest), Some(live)) => {
                let before = bare(prediction::compared(manifest, live)?);
                match self.difference(manifest, live, &before, dry_run)? {
                    Some((after, note)) => (Outlook::Change, Some(before), Some(after), note),
                    None => (Outlook::Equal, Some(before.clone()), Some(before), String::new()),
                }
            }
            (Some(_), None) => (Outlook::Create, None, body.clone(), String::new()),
            (None, Some(live)) if self.status.requires_pruning => {
                (Outlook::Prune, Some(bare(live.clone())), None, String::new())
            }
            (None, _) => {
                let outlook = if self.is_compared() { Outlook::Equal } else { Outlook::Uncompared };
                (outlook, live.clone().map(bare), live.clone().map(bare), String::new())
            }
        };
        let mut versions = [body, after, before, live];
        mask_secrets(versions.iter_mut().flatten(), masked_annotations);
        let [manifest, after, before, live] = versions;
        Ok(Portrait { outlook, live, manifest, before, after, note })
    }

    fn is_compared(&self) -> bool {
        matches!(self.status.status, Some(SyncCode::Synced | SyncCode::OutOfSync))
    }

    /// The shard's own verdict, unless the object has changed since in a way that matters.
    fn verdict(&self, manifest: &Manifest, live: &Value) -> Verdict {
        diff::judge(manifest, live, self.object.live.as_ref().map(|known| (known.projection, &known.verdict))).1
    }

    /// What the object would become, with a note, unless it is in sync.
    fn difference(
        &self,
        manifest: &Manifest,
        live: &Value,
        before: &Value,
        dry_run: Option<Result<Value, String>>,
    ) -> Result<Option<(Value, String)>, String> {
        let result = dry_run.as_ref().and_then(|answer| answer.as_ref().ok());
        let drift = match self.verdict(manifest, live) {
            Verdict::Error(cause) => return Err(cause),
            Verdict::InDoubt(_) if result.is_some_and(|result| diff::is_confirmed(manifest, live, result)) => None,
            Verdict::Differs(drift) | Verdict::InDoubt(drift) => Some(drift),
            Verdict::Same => None,
        };
        let Some(drift) = drift else {
            let is_leaving = !live["metadata"]["deletionTimestamp"].is_null();
            return Ok(is_leaving.then(|| (before.clone(), "The object is being deleted.".to_owned())));
        };
        let mut after = bare(prediction::predicted(manifest, live, result)?);
        // A dry-run leaves a removed field that a manual edit also owns. A sync does not.
        if after == *before {
            after = bare(prediction::predicted(manifest, live, None)?);
        }
        let note = match dry_run {
            Some(Err(refusal)) => {
                let secrets = manifest.key.is_secret().then(|| [manifest.body(), live.clone()]);
                format!("A dry-run of this change fails: {}", secrecy::withhold(&refusal, secrets.iter().flatten()))
            }
            _ if after == *before => format!("The object differs in {drift}."),
            _ => String::new(),
        };
        Ok(Some((after, note)))
    }
}

fn bare(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, value| {
            if let ("annotations", Value::Object(annotations)) = (name.as_str(), &mut *value) {
                annotations.remove(LAST_APPLIED);
            }
            !BOOKKEEPING.contains(&name.as_str()) && value.as_object().is_none_or(|map| !map.is_empty())
        });
    }
    object
}
