//! The fleet as one answer: all of it, or what has changed since the client's cursor.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use argosy_kubernetes::control::{AppHeader, Config};
use argosy_model::application::AppKey;
use argosy_sharding::{Assignment, Point};
use serde::Serialize;

use super::Index;
use super::summary::Summary;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    /// To be sent as `since` with the next request.
    cursor: String,
    /// Whether `rows` are all there are.
    complete: bool,
    /// Whether the control cluster is away, or is being read anew.
    stale: bool,
    control_namespace: String,
    /// The name of each registered server, in a complete listing.
    #[serde(skip_serializing_if = "Option::is_none")]
    clusters: Option<BTreeMap<String, String>>,
    /// The problem of each `NAMESPACE/NAME`, if any set has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    sets: Option<BTreeMap<String, String>>,
    words: Vec<String>,
    rows: Vec<Row>,
    removed: Vec<String>,
}

/// Name, end of the last operation, and places in `words`, in the order of [`describe`].
type Row = (String, u32, [usize; 11]);

impl Listing {
    /// `era` names all that a row depends on besides its application.
    pub(super) fn of(index: &Index, config: &Config, assignment: &Assignment, era: &str, since: &str) -> Self {
        let Index { applications, sets, .. } = index;
        let known = versions(since, era).and_then(|(apps, sets)| Some((apps, sets, applications.removed_since(apps)?)));
        let mut listing = Self {
            cursor: format!("{era}.{}.{}", applications.version(), sets.version()),
            complete: known.is_none(),
            stale: index.is_listing,
            control_namespace: config.namespace.clone(),
            clusters: known.is_none().then(|| cluster_names(config)),
            ..Self::default()
        };
        if known.as_ref().is_none_or(|(_, version, _)| *version != sets.version()) {
            listing.sets = Some(sets.changed_since(0).map(|(key, it)| (key.to_string(), it.clone())).collect());
        }
        let mut places = HashMap::new();
        for (key, summary) in applications.changed_since(known.as_ref().map_or(0, |(version, ..)| *version)) {
            let words = describe(key, summary, config, assignment).map(|word| {
                *places.entry(word).or_insert_with_key(|word| {
                    listing.words.push(word.to_string());
                    listing.words.len() - 1
                })
            });
            listing.rows.push((key.name.clone(), summary.finished_at, words));
        }
        listing.removed = known.into_iter().flat_map(|(.., removed)| removed).map(AppKey::to_string).collect();
        listing
    }
}

/// The versions of the applications and of the sets, in a cursor of this era.
fn versions(cursor: &str, era: &str) -> Option<(u64, u64)> {
    let (applications, sets) = cursor.strip_prefix(era)?.strip_prefix('.')?.split_once('.')?;
    Some((applications.parse().ok()?, sets.parse().ok()?))
}

fn cluster_names(config: &Config) -> BTreeMap<String, String> {
    let registered = config.clusters.registered().iter().map(|(_, cluster)| cluster);
    registered.chain(config.clusters.iter()).map(|cluster| (cluster.server.clone(), cluster.name.clone())).collect()
}

fn describe<'a>(key: &'a AppKey, app: &'a Summary, config: &'a Config, slots: &'a Assignment) -> [Cow<'a, str>; 11] {
    let (destination, skip_reconcile) = (app.destination(), app.skip_reconcile);
    let header = AppHeader { key: key.clone(), destination, skip_reconcile, ..AppHeader::default() };
    let server = config.cluster_key(&header.destination);
    let shard = slots.owner(server, Point::of(&key.namespace, &key.name)).filter(|_| config.manages(&header));
    let cluster = match (server, header.destination) {
        ("", unknown) if unknown.name.is_empty() => unknown.server.into(),
        ("", unknown) => unknown.name.into(),
        (server, _) => server.into(),
    };
    [
        key.namespace.as_str().into(),
        app.project.as_str().into(),
        app.set.as_str().into(),
        cluster,
        app.namespace.as_str().into(),
        app.revision.as_str().into(),
        format!("{:?}", app.sync).into(),
        format!("{:?}", app.health).into(),
        app.activity.map(|activity| format!("{activity:?}")).unwrap_or_default().into(),
        app.condition.as_str().into(),
        shard.map_or("", |shard| shard.as_str()).into(),
    ]
}
