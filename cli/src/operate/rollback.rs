//! `argosy rollback`.

use super::{
    goal::Goal,
    request::{self, Manner},
    session::{Common, Session},
    submit::Submitter,
};
use crate::{
    selection::{Selection, labels},
    verdict::Verdict,
};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// NAME, or NAMESPACE/NAME outside the control namespace
    app: Option<String>,

    /// A deployment of its history, which `argosy get APP` shows [default: the one before the latest]
    id: Option<i64>,

    /// Take each Application with these labels to the deployment before its latest
    #[arg(long, short = 'l', env = "ARGOSY_SELECTOR", value_name = "LABELS", conflicts_with = "app")]
    #[arg(value_parser = labels)]
    selector: Option<String>,

    #[command(flatten)]
    manner: Manner,

    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(Options { app, id, selector, manner, common }: Options) -> anyhow::Result<Verdict> {
    let session = Session::start(Selection { names: app.into_iter().collect(), selector }, common).await?;
    let submitter = Submitter::new(&session.applications).await?;
    let goal = Goal::Operation { initiator: submitter.initiator.clone(), must_leave_nothing: false };
    let ask = async |app| submitter.submit(app, |app| request::rollback(app, &manner, id)).await;
    session.run("Rolling back", ask, Some(goal)).await
}
