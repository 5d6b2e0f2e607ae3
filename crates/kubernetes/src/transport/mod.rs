//! Bytes to and from an API server: the route there, connections, and their pool.

mod connection;
mod pinned;
mod pool;
mod route;
mod tls;
mod upgrade;

pub(crate) use connection::{Body, Failure, Lane};
pub(crate) use pool::Pool;
pub(crate) use route::Route;
pub(crate) use tls::Trust;
