//! Connections to API servers, and a live view of the control cluster.
//!
//! Objects pass through as raw JSON. A request goes from a verb of [`Client`] through retry, limit and timeout to a
//! pooled connection; [`Error::kind`] tells what a failure means.

mod client;
mod cluster;
pub mod control;
mod credentials;
mod discovery;
mod error;
mod head;
mod kubeconfig;
mod list;
mod mirror;
mod port_forward;
mod resource;
mod retry;
mod transport;
mod verbs;
mod watch;

pub use client::Client;
pub use credentials::serve_cloud_tokens;
pub use discovery::{Discovery, Lookup, discover, server_version};
pub use error::{Cause, Error, ErrorKind};
pub use kubeconfig::ControlOptions;
pub use list::Page;
pub use mirror::MirrorEvent;
pub use port_forward::PortForward;
pub use resource::{Resource, Selector};
pub use verbs::{DeleteOptions, FieldValidation, Propagation, WriteOptions};
pub use watch::{Watch, WatchEvent};
