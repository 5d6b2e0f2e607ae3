//! An application's diff. Only the objects that are out of sync are read.

use argosy_engine::changes::{Changes, Outlook, Subject};
use argosy_model::resource::ResourceKey;
use argosy_model::status::SyncCode;
use argosy_proto::shard::{GetDiffResponse, Hunk, ObjectDiff, Verdict};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{READS_AT_ONCE, Sight};

/// For the hunks of all objects.
const MOST_BYTES: usize = 8 << 20;

pub(super) async fn of(sight: &Sight) -> Result<GetDiffResponse, String> {
    let forbidden = sight.subjects.iter().find_map(|subject| subject.object.manifest.as_ref()?.forbidden.clone());
    if let Some(reason) = sight.doubt.clone().or(forbidden) {
        return Err(reason);
    }
    sight.glance.check().await.map_err(|trouble| trouble.problem.message)?;

    let subjects = sight.subjects.iter().filter(|subject| subject.status.status.is_some());
    let reads: Vec<_> = subjects.map(|subject| read(sight, subject)).collect();
    let namespace = sight.namespace_metadata.clone().map(|[synced, wanted]| {
        let note = "managedNamespaceMetadata has changed since the last sync.".to_owned();
        let key = ResourceKey::new("", "Namespace", "", &sight.namespace);
        Ok((ObjectDiff { note, ..entry(key, Verdict::Change) }, Some([Some(synced), Some(wanted)])))
    });
    let mut reads = stream::iter(namespace).chain(stream::iter(reads).buffered(READS_AT_ONCE));
    let (mut objects, mut room) = (Vec::new(), MOST_BYTES);
    while let Some((mut object, sides)) = reads.next().await.transpose()? {
        if let Some([before, after]) = sides {
            let changes = tokio::task::spawn_blocking(move || Changes::within(room, before.as_ref(), after.as_ref()));
            let changes = changes.await.map_err(|error| error.to_string())?;
            room -= changes.size();
            object.omitted_lines = changes.omitted_lines;
            let hunks = changes.hunks.into_iter();
            object.hunks =
                hunks.map(|it| Hunk { old_start: it.old_start, new_start: it.new_start, lines: it.lines }).collect();
        }
        objects.push(object);
    }
    Ok(GetDiffResponse { revisions: sight.revisions.clone(), objects })
}

/// With the object before and after a sync, unless they are equal.
async fn read(sight: &Sight, subject: &Subject) -> Result<(ObjectDiff, Option<[Option<Value>; 2]>), String> {
    let key = subject.status.key();
    if subject.status.status == Some(SyncCode::Synced) {
        return Ok((entry(key, Verdict::Equal), None));
    }
    let portrait = sight.portray(subject).await.map_err(|trouble| trouble.problem.message)?;
    let verdict = match portrait.outlook {
        Outlook::Equal => return Ok((entry(key, Verdict::Equal), None)),
        Outlook::Uncompared => return Err(format!("{key} cannot be compared")),
        Outlook::Create => Verdict::Create,
        Outlook::Change => Verdict::Change,
        Outlook::Prune => Verdict::Prune,
    };
    Ok((ObjectDiff { note: portrait.note, ..entry(key, verdict) }, Some([portrait.before, portrait.after])))
}

fn entry(ResourceKey { group, kind, namespace, name }: ResourceKey, verdict: Verdict) -> ObjectDiff {
    ObjectDiff { group, kind, namespace, name, verdict: verdict.into(), ..ObjectDiff::default() }
}
