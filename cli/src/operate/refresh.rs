//! `argosy refresh`.

use argosy_kubernetes::control::application_resource;
use argosy_model::application::{Application, REFRESH_ANNOTATION};
use clap::builder::BoolishValueParser;
use serde_json::json;

use super::{
    goal::Goal,
    session::{Common, Session, WRITE},
};
use crate::{selection::Selection, verdict::Verdict};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    selection: Selection,

    /// Render again too, whatever the cache holds
    #[arg(long, env = "ARGOSY_HARD", value_parser = BoolishValueParser::new())]
    hard: bool,

    /// Ask for the refresh, and do not wait for it
    #[arg(long = "async", env = "ARGOSY_ASYNC", value_parser = BoolishValueParser::new())]
    asynchronous: bool,

    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(Options { selection, hard, asynchronous, common }: Options) -> anyhow::Result<Verdict> {
    let session = Session::start(selection, common).await?;
    let (client, resource) = (session.applications.client(), application_resource());
    let ask = async |app: Application| {
        // Someone else's hard refresh that still waits must not become a normal one.
        let depth = if hard || app.annotation(REFRESH_ANNOTATION) == Some("hard") { "hard" } else { "normal" };
        let (key, patch) = (app.key(), json!({"metadata": {"annotations": {REFRESH_ANNOTATION: depth}}}).to_string());
        Ok(Application::parse(&client.merge_patch(&resource, Some(&key.namespace), &key.name, patch, WRITE).await?)?)
    };
    session.run("Refreshing", ask, (!asynchronous).then_some(Goal::Refreshed)).await
}
