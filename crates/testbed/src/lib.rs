//! Real control planes, a git server and a workload simulator on loopback, for tests, the demo and load tests.
//!
//! Every call blocks, and works from any thread. Whatever is started here stops when its handle is dropped, and at the
//! latest when this process ends, however it ends.

mod audit;
mod background;
mod browser;
mod client;
mod cluster;
mod credentials;
mod fleet;
mod follower;
mod git_server;
mod link;
mod metrics;
mod port;
mod process;
mod proxy;
mod registry;
mod repo;
mod scratch;
mod service;
mod simulator;
mod wait;
mod web;
mod workloads;

pub use audit::{AuditLog, Mark, Request};
pub use browser::Browser;
pub use client::Client;
pub use cluster::Cluster;
pub use credentials::User;
pub use fleet::Fleet;
pub use follower::{Change, Follower};
pub use git_server::GitServer;
pub use link::Link;
pub use metrics::Sample;
pub use port::Port;
pub use process::{Process, output_of};
pub use proxy::{Caller, Endpoint, Fault, Proxy, Traffic, WatchPeaks};
pub use registry::Registry;
pub use repo::{Content, Repo};
pub use rustix::process::Signal;
pub use scratch::Scratch;
pub use service::Service;
pub use simulator::Simulator;
pub use wait::wait_for;
pub use workloads::{failed_job_status, ready_status};
