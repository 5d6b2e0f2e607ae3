//! `argosy sync`.

use clap::builder::BoolishValueParser;

use super::{
    goal::Goal,
    request::{self, Manner, Revisions},
    session::{Common, Session},
    submit::Submitter,
};
use crate::{selection::Selection, verdict::Verdict};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    manner: Manner,

    #[command(flatten)]
    revisions: Revisions,

    /// Delete and create again a resource that cannot be changed in place
    #[arg(long, env = "ARGOSY_FORCE", value_parser = BoolishValueParser::new())]
    force: bool,

    /// Ask for the sync, and do not wait for it
    #[arg(long = "async", env = "ARGOSY_ASYNC", value_parser = BoolishValueParser::new())]
    asynchronous: bool,

    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Verdict> {
    let Options { selection, manner, revisions, force, asynchronous, common } = options;
    let session = Session::start(selection, common).await?;
    let submitter = Submitter::new(&session.applications).await?;
    let goal = Goal::Operation { initiator: submitter.initiator.clone(), must_leave_nothing: !manner.dry_run };
    let ask = async |app| submitter.submit(app, |app| request::sync(app, &manner, &revisions, force)).await;
    session.run("Syncing", ask, (!asynchronous).then_some(goal)).await
}
