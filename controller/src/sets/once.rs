//! A set's Applications, generated once and outside any shard.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use argosy_generators::set::ApplicationSet;
use argosy_generators::{Answers, Generation, Notes, Query, Surroundings, generate};
use argosy_kubernetes::ControlOptions;
use argosy_kubernetes::control::Config;
use serde_json::Value;

use super::outside::Round;
use super::{Git, Sets};
use crate::one_shot::connect;

/// The control cluster is asked only if a generator needs it, and then its settings hold too. Nothing is written.
pub async fn generate_once(
    set: &ApplicationSet,
    options: &ControlOptions,
    git: &dyn Git,
) -> anyhow::Result<Vec<Value>> {
    let (spec, mut key) = (set.spec.as_ref().map_err(|fault| anyhow!("{fault}"))?, set.key());
    if key.namespace.is_empty() {
        key.namespace.clone_from(&options.namespace);
    }
    let mut config = Arc::new(Config { namespace: options.namespace.clone(), ..Config::default() });
    let (sets, mut control, mut answers) = (Sets::default(), None, Answers::new());
    let generated = loop {
        let clusters = control.as_ref().map(|_| &*config.clusters);
        let world = Surroundings { settings: &config.settings.sets, clusters, answers: &answers };
        let Generation { outcome, asked, uses_clusters } = generate(spec, &world);
        if let Some(outcome) = outcome {
            break outcome?;
        }
        if control.is_none() && (uses_clusters || asked.keys().any(Query::reads_the_control_cluster)) {
            let (client, live) = connect(options).await.context("a generator needs the control cluster")?;
            (control, config) = (Some(client), live);
            continue;
        }
        let open =
            asked.into_keys().filter(|query| !answers.contains_key(query)).map(|query| (query, Notes::default()));
        let round = Round { set: &key, config: &config, sets: &sets, control: control.as_ref(), git };
        let runs = round.run(open.collect()).await;
        answers.extend(runs.into_iter().map(|run| (run.query, run.outcome.map_err(|failure| failure.message))));
    };
    if let Some(cause) = generated.rejected.first() {
        bail!("{cause}");
    }
    let whole = |json: &str| {
        let mut app: Value = serde_json::from_str(json)?;
        (app["apiVersion"], app["kind"]) = ("argoproj.io/v1alpha1".into(), "Application".into());
        app["metadata"]["namespace"] = key.namespace.as_str().into();
        Ok(app)
    };
    generated.applications.values().map(|json| whole(json)).collect()
}
