//! ApplicationSets: their generators and templates.
//!
//! [`generate`] is a pure function from a set and the [`Answers`] known so far to its Applications. It names each
//! [`Query`] that it needs, and [`fetch`] answers one through [`Outside`]. When to ask again is up to the caller.

mod fetch;
mod generate;
mod json;
mod query;
pub mod set;
mod template;

pub use fetch::{Asker, Failure, Notes, Outside, Request, Trust, fetch};
pub use generate::{Answers, Fault, Generated, Generation, Stage, Surroundings, generate};
pub use json::{apply_patch, merge_patch, normal_spec};
pub use query::{Answer, GitQuery, GitRevision, Globbing, Query};
