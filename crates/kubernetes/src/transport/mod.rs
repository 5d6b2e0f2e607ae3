//! Bytes to and from an API server: the route there, connections, and their pool.

mod body;
mod connection;
mod pinned;
mod pool;
mod route;
mod tls;
mod upgrade;

pub(crate) use body::Body;
pub(crate) use connection::{Failure, Lane};
pub(crate) use pool::Pool;
pub(crate) use route::Route;
pub(crate) use tls::Trust;
