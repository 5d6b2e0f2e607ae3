//! Which Applications a command is about.

use anyhow::ensure;

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct Selection {
    /// NAME, or NAMESPACE/NAME outside the control namespace
    #[arg(value_name = "APP")]
    pub(crate) names: Vec<String>,

    /// Choose the Applications by label, such as 'team=web,tier in (1,2),!frozen'
    #[arg(long, short = 'l', env = "ARGOSY_SELECTOR", value_name = "LABELS", conflicts_with = "names")]
    #[arg(value_parser = labels)]
    pub(crate) selector: Option<String>,
}

impl Selection {
    pub(crate) fn is_everything(&self) -> bool {
        self.names.is_empty() && self.selector.is_none()
    }

    /// For commands that must not take silence for "all".
    pub(crate) fn require_choice(&self) -> anyhow::Result<()> {
        ensure!(!self.is_everything(), "name an Application, or choose some with -l; `argosy get` lists them");
        Ok(())
    }

    /// The name, if exactly one was given.
    pub(crate) fn single(&self) -> Option<&str> {
        match self.names.as_slice() {
            [name] => Some(name),
            _ => None,
        }
    }
}

/// The server reads a blank selector as "all", and a script's unset variable must not mean that.
pub(crate) fn labels(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("a selector cannot be blank") } else { Ok(text.to_owned()) }
}
