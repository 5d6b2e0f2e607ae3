//! The commands that ask something of Applications and follow them until it is done. They need no coordinator: they
//! write to the Applications, as Argo CD's API server does, and the shards answer there.

mod changes;
mod goal;
pub(crate) mod refresh;
mod report;
mod request;
pub(crate) mod rollback;
mod session;
mod submit;
pub(crate) mod sync;
pub(crate) mod wait;
