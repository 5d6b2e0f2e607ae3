//! The operation that a sync or a rollback comes to, or why Argo CD would refuse it too.

use anyhow::{Context, bail, ensure};
use argosy_engine::sync::lifecycle;
use argosy_model::{
    application::Application,
    operation::{Operation, Strategy, SyncOperation, SyncStrategy},
    source::Source,
};
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};

#[derive(clap::Args, Default)]
pub(super) struct Manner {
    /// Delete the resources that are no longer in git
    #[arg(long, env = "ARGOSY_PRUNE", value_parser = BoolishValueParser::new())]
    pub(super) prune: bool,

    /// Check the manifests with the cluster, and change nothing there
    #[arg(long, env = "ARGOSY_DRY_RUN", value_parser = BoolishValueParser::new())]
    pub(super) dry_run: bool,
}

#[derive(clap::Args, Default)]
pub(super) struct Revisions {
    /// A branch, tag, commit or chart version, in place of the spec's
    #[arg(long, env = "ARGOSY_REVISION", conflicts_with = "revisions", value_parser = NonEmptyStringValueParser::new())]
    revision: Option<String>,

    /// For an Application with several sources: one for each of --source-positions or --source-names
    #[arg(long, env = "ARGOSY_REVISIONS", value_name = "REVISION", value_parser = NonEmptyStringValueParser::new())]
    revisions: Vec<String>,

    /// The sources that --revisions are for, counted from 1
    #[arg(long, env = "ARGOSY_SOURCE_POSITIONS", value_name = "N,...", value_delimiter = ',', requires = "revisions")]
    #[arg(conflicts_with = "source_names")]
    source_positions: Vec<usize>,

    /// The sources that --revisions are for, by name
    #[arg(long, env = "ARGOSY_SOURCE_NAMES", value_name = "NAME", requires = "revisions")]
    source_names: Vec<String>,
}

impl Revisions {
    /// One for each source; an empty one leaves the source's own.
    fn for_sources(&self, sources: &[Source]) -> anyhow::Result<Vec<String>> {
        if let Some(revision) = &self.revision {
            ensure!(sources.len() == 1, "it has several sources: use --revisions with --source-positions");
            return Ok(vec![revision.clone()]);
        }
        let named = self.source_names.iter().map(|name| {
            sources
                .iter()
                .position(|source| source.name == *name)
                .with_context(|| format!("no source is named {name:?}"))
        });
        let numbered = self.source_positions.iter().map(|&position| match position {
            1.. if position <= sources.len() => Ok(position - 1),
            _ => bail!("there is no source {position}: its sources count from 1 to {}", sources.len()),
        });
        let indexes: Vec<_> = named.chain(numbered).collect::<Result<_, _>>()?;
        ensure!(
            indexes.len() == self.revisions.len(),
            "give one of --source-positions or --source-names for each of --revisions"
        );
        let mut revisions = vec![String::new(); sources.len()];
        for (index, revision) in indexes.into_iter().zip(&self.revisions) {
            ensure!(revisions[index].is_empty(), "source {} is given two revisions", index + 1);
            revisions[index].clone_from(revision);
        }
        Ok(revisions)
    }
}

pub(super) fn sync(app: &Application, manner: &Manner, chosen: &Revisions, force: bool) -> anyhow::Result<Operation> {
    let mut sync = begin(app, manner)?;
    let sources = app.spec.all_sources();
    let mut revisions = chosen.for_sources(sources)?;
    for (source, revision) in sources.iter().zip(&mut revisions) {
        let own = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
        if revision.is_empty() {
            own.clone_into(revision);
        }
        ensure!(
            revision == own || app.spec.automated().is_none() || manner.dry_run,
            "automated sync would go back to {own}: change targetRevision, or {SWITCH_OFF}"
        );
    }
    // With none, the shard looks at git anew, and takes each source at its own.
    if chosen.revision.is_some() || !chosen.revisions.is_empty() {
        match app.spec.sources.as_slice() {
            [] => (sync.source, sync.revision) = (app.spec.source.clone(), revisions.concat()),
            sources => (sync.sources, sync.revisions) = (sources.to_vec(), revisions),
        }
    }
    sync.sync_strategy.hook = Some(Strategy { force, ..Strategy::default() });
    let retry = app.spec.sync_policy.retry.clone().unwrap_or_default();
    Ok(Operation { sync: Some(sync), retry, ..Operation::default() })
}

/// With no `id`, to the deployment before the latest.
pub(super) fn rollback(app: &Application, manner: &Manner, id: Option<i64>) -> anyhow::Result<Operation> {
    let sync = begin(app, manner)?;
    ensure!(app.spec.automated().is_none(), "automated sync would undo a rollback: revert in git, or {SWITCH_OFF}");
    let history = &app.status.history;
    let entry = match id {
        Some(id) => history.iter().find(|entry| entry.id == id).with_context(|| {
            let ids: Vec<_> = history.iter().map(|entry| entry.id.to_string()).collect();
            format!(
                "its history has no deployment {id}, only [{}]; `argosy get` with its name shows them",
                ids.join(", ")
            )
        })?,
        None => {
            history.iter().nth_back(1).context("its history has no earlier deployment; use `argosy sync --revision`")?
        }
    };
    let has_revision = !entry.revision.is_empty() || !entry.revisions.is_empty();
    ensure!(
        has_revision && (entry.source.is_some() || !entry.sources.is_empty()),
        "deployment {} does not record its source and revision; use `argosy sync --revision`",
        entry.id
    );
    let sync = SyncOperation {
        revision: entry.revision.clone(),
        revisions: entry.revisions.clone(),
        source: entry.source.clone(),
        sources: entry.sources.clone(),
        // As in Argo CD, a rollback runs no hooks.
        sync_strategy: SyncStrategy { apply: Some(Strategy::default()), ..SyncStrategy::default() },
        ..sync
    };
    Ok(Operation { sync: Some(sync), ..Operation::default() })
}

const SWITCH_OFF: &str = "set spec.syncPolicy.automated.enabled to false";

fn begin(app: &Application, &Manner { prune, dry_run }: &Manner) -> anyhow::Result<SyncOperation> {
    if let Some(fault) = &app.malformed {
        bail!("{fault}");
    }
    ensure!(app.metadata.deletion_timestamp.is_none(), "it is being deleted");
    ensure!(
        app.operation.is_none() && lifecycle::running(app).is_none(),
        "another operation is in progress; `argosy wait --operation` waits for its end"
    );
    let sync_options = app.spec.sync_policy.sync_options.clone();
    Ok(SyncOperation { prune, dry_run, sync_options, ..SyncOperation::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn app(spec: Value, status: Value) -> Application {
        Application::from_value(json!({"metadata": {"name": "a"}, "spec": spec, "status": status})).unwrap()
    }

    fn chosen(revisions: &[&str], positions: &[usize], names: &[&str]) -> Revisions {
        let [revisions, source_names] = [revisions, names].map(|all| all.iter().map(|&each| each.into()).collect());
        Revisions { revision: None, revisions, source_positions: positions.into(), source_names }
    }

    #[test]
    fn revisions_go_to_their_sources_and_the_rest_keep_their_own() {
        let sources = json!([{"repoURL": "a"}, {"repoURL": "b", "name": "chart", "targetRevision": "1.*"}]);
        let app = app(json!({"sources": sources}), json!({}));
        let outcome = |chosen| match sync(&app, &Manner::default(), &chosen, false) {
            Ok(operation) => operation.sync.unwrap().revisions.join(" "),
            Err(error) => error.to_string(),
        };
        for (chosen, expected) in [
            (chosen(&["x"], &[1], &[]), "x 1.*"),
            (chosen(&["y", "x"], &[2, 1], &[]), "x y"),
            (chosen(&["y"], &[], &["chart"]), "HEAD y"),
            (chosen(&["x"], &[0], &[]), "there is no source 0"),
            (chosen(&["x"], &[3], &[]), "there is no source 3"),
            (chosen(&["x"], &[], &["z"]), "no source is named"),
            (chosen(&["x"], &[], &[]), "give one of"),
            (chosen(&["x", "y"], &[1, 1], &[]), "source 1 is given two"),
            (Revisions { revision: Some("x".into()), ..Revisions::default() }, "it has several sources"),
        ] {
            let outcome = outcome(chosen);
            assert!(outcome.starts_with(expected), "{outcome} is not {expected}");
        }
    }

    #[test]
    fn automation_forbids_what_it_would_undo() {
        let history = json!([{"id": 3, "revision": "c", "source": {"repoURL": "a"}}, {"id": 4}]);
        for (automated, revision, dry_run, may_sync, may_roll_back) in [
            (json!({}), "v2", false, false, false),
            (json!({}), "HEAD", false, true, false),
            (json!({}), "v2", true, true, false),
            (json!({"enabled": false}), "v2", false, true, true),
        ] {
            let spec = json!({"source": {"repoURL": "a"}, "syncPolicy": {"automated": automated}});
            let (app, manner) = (app(spec, json!({"history": history})), Manner { prune: false, dry_run });
            let chosen = Revisions { revision: Some(revision.into()), ..Revisions::default() };
            assert_eq!(sync(&app, &manner, &chosen, false).is_ok(), may_sync);
            assert_eq!(rollback(&app, &manner, None).is_ok(), may_roll_back);
            assert!(rollback(&app, &manner, Some(4)).is_err() && rollback(&app, &manner, Some(5)).is_err());
        }
    }
}
