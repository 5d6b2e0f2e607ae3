//! `argosy completion`: a script that completes commands and flags.

use clap_complete::Shell;

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc: source <(argosy completion bash)")]
pub(crate) struct Options {
    shell: Shell,
}

pub(crate) fn run(Options { shell }: &Options, mut command: clap::Command) -> anyhow::Result<()> {
    // Written to standard output, it would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut command, "argosy", &mut script);
    output::print(&String::from_utf8(script)?)
}
