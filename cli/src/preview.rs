//! `argosy preview`: what a revision of a repository would change in the fleet.

mod markdown;
mod text;
mod wording;

use anyhow::ensure;
use argosy_controller::preview::{Question, preview};
use clap::builder::NonEmptyStringValueParser;

use crate::one_shot::Access;
use crate::output::{Format, print};
use crate::verdict::Verdict;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The git repository, in any spelling of its URL
    #[arg(long, env = "ARGOSY_REPO_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    repo_url: String,

    /// The branch, tag, commit or other ref to preview, such as refs/pull/7/merge
    #[arg(long, env = "ARGOSY_REVISION", value_name = "REVISION", value_parser = NonEmptyStringValueParser::new())]
    revision: String,

    /// The branch that it would be merged into. Only sources that follow this branch are previewed
    #[arg(long, env = "ARGOSY_BASE", value_name = "BRANCH", default_value = "HEAD")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    base: String,

    #[arg(short, long, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: Output,

    /// The most that `-o markdown` prints. The default fits a comment on GitHub
    #[arg(long, env = "ARGOSY_MARKDOWN_BYTES", value_name = "N", default_value_t = 65_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(4_000..))]
    markdown_bytes: u32,

    #[command(flatten)]
    access: Access,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Output {
    #[default]
    #[value(alias = "table")]
    Text,
    /// For a review comment
    Markdown,
    Json,
    Yaml,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<Verdict> {
    let Options { repo_url, revision, base, output, markdown_bytes, access } = &options;
    let question = Question { repo_url, revision, base, selector: &access.selector() };
    let found =
        access.with("previewing", None, async |fleet, progress| preview(fleet, &question, progress).await).await?;
    match output {
        Output::Text => print(&text::write(&found)),
        Output::Markdown => print(&markdown::write(&found, *markdown_bytes as usize)),
        Output::Json => Format::Json.print(&found),
        Output::Yaml => Format::Yaml.print(&found),
    }?;
    ensure!(found.failures.is_empty(), "the preview is incomplete: see the failures in it");
    Ok(Verdict::good_if(found.applications.is_empty() && found.unknown.is_empty()))
}
