//! What every service needs: logs, metrics, traces, probes, TLS and shutdown.
//!
//! A service calls [`Service::start`], builds its parts from the dialer, the readiness flag and the shutdown token,
//! and hands its routes and its main loop to [`Service::run`].

mod backoff;
mod crypto;
mod dialer;
mod grpc;
mod logs;
mod options;
mod probes;
mod process;
mod service;
#[cfg(test)]
mod tests;
mod tls;
mod traces;

pub use backoff::Backoff;
pub use crypto::crypto_provider;
pub use dialer::{Dialer, TracedChannel};
pub use logs::{LogFormat, LogOptions};
pub use options::{Role, ServiceOptions};
pub use probes::Readiness;
pub use process::shutdown_on_signal;
pub use service::Service;
pub use tls::TlsOptions;
pub use traces::{Span, TraceOptions, Traced};
