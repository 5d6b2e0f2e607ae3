//! Tokens of AWS, Google Cloud and Azure.
//!
//! The providers' crates read the process's environment, and each cluster may have variables of its own. So they run
//! in a child, `argosy cloud-token`, which answers each line of its input with one [`Answer`].

mod aws;
mod azure;
mod child;
mod gcp;
mod minter;

use std::error::Error;

pub use child::serve_cloud_tokens;
pub(crate) use minter::Minter;
use serde::{Deserialize, Serialize};

/// An error goes into conditions. It is in our own words, since a provider's may quote a credential or a request id.
type Answer = Result<Token, String>;

#[derive(Deserialize, Serialize)]
struct Token {
    text: String,
    /// `None` if the child renews it by itself, and so must be kept and asked again.
    expiry: Option<jiff::Timestamp>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// What the operating system said, if it is to blame, as the end of a sentence.
fn system_cause(error: &(dyn Error + 'static)) -> String {
    let kind = causes(error).find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
    kind.map(|kind| format!(" ({kind})")).unwrap_or_default()
}
