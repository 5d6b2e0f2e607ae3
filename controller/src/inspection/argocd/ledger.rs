//! The objects of an application that is being looked at. Each is read again only when it has changed.

use std::collections::BTreeMap;

use argosy_engine::argocd::{Node, managed_resource};
use argosy_engine::changes::Subject;
use argosy_engine::digest::Digest;
use argosy_model::resource::ResourceKey;
use argosy_model::status::SyncCode;
use futures::{StreamExt, stream};

use crate::inspection::{READS_AT_ONCE, Sight};
use crate::trouble::Trouble;

/// Of an application's managed resources as JSON, where each object appears four times.
pub(super) const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Ledger {
    lines: BTreeMap<ResourceKey, Line>,
    bytes: usize,
}

struct Line {
    basis: Basis,
    node: Option<Node>,
    /// `None` if there was no room for it.
    json: Option<String>,
}

/// All that a line depends on, but for the settings.
#[derive(PartialEq)]
struct Basis {
    version: Option<u64>,
    manifest: Option<Digest>,
    status: Option<SyncCode>,
}

impl Ledger {
    /// Returns whether anything has changed.
    pub(super) async fn update(&mut self, sight: &Sight) -> Result<bool, Trouble> {
        let mut old = std::mem::take(&mut self.lines);
        let mut outdated = Vec::new();
        for subject in &sight.subjects {
            let key = subject.status.key();
            let manifest = subject.object.manifest.as_ref().map(|manifest| manifest.digest);
            let basis = Basis { version: sight.glance.version(&key), manifest, status: subject.status.status };
            match old.remove(&key).filter(|line| line.basis == basis) {
                Some(line) => drop(self.lines.insert(key, line)),
                None => outdated.push(read(sight, subject, basis)),
            }
        }
        let has_changed = !old.is_empty() || !outdated.is_empty();
        self.bytes = self.lines.values().flat_map(|line| &line.json).map(String::len).sum();
        let mut reads = stream::iter(outdated).buffer_unordered(READS_AT_ONCE);
        while let Some((key, mut line)) = reads.next().await.transpose()? {
            line.json.take_if(|json| self.bytes + json.len() > MOST_BYTES);
            self.bytes += line.json.as_ref().map_or(0, String::len);
            self.lines.insert(key, line);
        }
        Ok(has_changed)
    }

    pub(super) fn nodes(&self) -> Vec<&Node> {
        self.lines.values().flat_map(|line| &line.node).collect()
    }

    /// `None` past [`MOST_BYTES`].
    pub(super) fn managed_resources(&self) -> Option<String> {
        let entries: Option<Vec<_>> = self.lines.values().map(|line| line.json.as_deref()).collect();
        Some(format!("[{}]", entries?.join(",")))
    }
}

async fn read(sight: &Sight, subject: &Subject, basis: Basis) -> Result<(ResourceKey, Line), Trouble> {
    let portrait = sight.portray(subject).await?;
    let node = match &portrait.live {
        Some(live) => Some(sight.glance.node(subject, live)),
        None => (subject.object.manifest.is_some() && subject.status.status.is_some())
            .then(|| Node::missing(&subject.status)),
    };
    let json = Some(managed_resource(subject, portrait).to_string());
    Ok((subject.status.key(), Line { basis, node, json }))
}
