//! What becomes of the chosen Applications, from watches.

use std::collections::HashSet;

use anyhow::anyhow;
use argosy_kubernetes::{Error, ErrorKind, MirrorEvent};
use argosy_model::application::{AppKey, Application};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use crate::{applications::Applications, selection::Selection};

pub(super) enum Change {
    Seen(Box<Application>),
    /// Deleted, or no longer matched by the selector.
    Gone(AppKey),
    /// The watch tries again by itself.
    Outage(Error),
}

pub(super) type Changes = BoxStream<'static, anyhow::Result<Change>>;

/// Every version that is stored after this returns is in the stream, unless an outage hides it behind a later one.
pub(super) async fn open(applications: &Applications, selection: &Selection) -> anyhow::Result<Changes> {
    let opening = applications.mirrors(selection).into_iter().map(|mut events| async {
        let mut tracker = Tracker::default();
        loop {
            match events.next().await.expect("a mirror never ends") {
                MirrorEvent::Failed(error) => return Err(applications.explain(error)),
                MirrorEvent::ListDone => break,
                event => drop(tracker.apply(event)),
            }
        }
        tracker.apply(MirrorEvent::ListDone);
        Ok(events.flat_map(move |event| stream::iter(tracker.apply(event))))
    });
    Ok(stream::select_all(futures::future::try_join_all(opening).await?).boxed())
}

/// Finds the deletions that happened between two lists.
#[derive(Default)]
struct Tracker {
    known: HashSet<AppKey>,
    listed: HashSet<AppKey>,
}

impl Tracker {
    fn apply(&mut self, event: MirrorEvent) -> Vec<anyhow::Result<Change>> {
        let change = match event {
            MirrorEvent::Listing => {
                self.listed.clear();
                return Vec::new();
            }
            MirrorEvent::ListDone => {
                let before = std::mem::replace(&mut self.known, std::mem::take(&mut self.listed));
                return before.difference(&self.known).map(|key| Ok(Change::Gone(key.clone()))).collect();
            }
            MirrorEvent::Listed(json) | MirrorEvent::Applied(json) => Application::parse(&json).map(|app| {
                self.known.insert(app.key());
                self.listed.insert(app.key());
                Change::Seen(Box::new(app))
            }),
            MirrorEvent::Deleted(json) => Application::parse(&json).map(|app| {
                self.known.remove(&app.key());
                Change::Gone(app.key())
            }),
            MirrorEvent::Failed(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unauthorized) => {
                return vec![Err(anyhow!("cannot watch the Applications; what was asked of them goes on: {error}"))];
            }
            MirrorEvent::Failed(error) => Ok(Change::Outage(error)),
        };
        vec![change.map_err(Into::into)]
    }
}

/// Versions of one kind of resource are whole numbers that only grow.
pub(super) fn is_newer(app: &Application, than: &Application) -> bool {
    let [new, old] = [app, than].map(|app| &app.metadata.resource_version);
    (new.len(), new) > (old.len(), old)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_second_list_lacks_is_gone() {
        let listed = |name| MirrorEvent::Listed(format!(r#"{{"metadata": {{"name": "{name}"}}}}"#).into());
        let (start, done) = (|| MirrorEvent::Listing, || MirrorEvent::ListDone);
        let events = [start(), listed("a"), listed("b"), done(), start(), listed("a"), start(), listed("b"), done()];
        let mut tracker = Tracker::default();
        let gone = events.into_iter().flat_map(|event| tracker.apply(event)).filter_map(|change| match change {
            Ok(Change::Gone(key)) => Some(key.name),
            _ => None,
        });
        assert_eq!(gone.collect::<Vec<_>>(), ["a"]);
    }
}
