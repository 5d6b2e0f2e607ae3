//! How a command ends when it met no error.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Exit status 0.
    Good,
    /// Exit status 1: something differs, or has failed. The command has said what.
    Bad,
}

impl Verdict {
    pub(crate) fn good_if(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

/// Most commands have nothing to judge.
impl From<()> for Verdict {
    fn from((): ()) -> Self {
        Self::Good
    }
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(u8::from(verdict == Verdict::Bad))
    }
}
