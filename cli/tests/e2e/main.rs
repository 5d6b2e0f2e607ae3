//! End-to-end tests: the `argosy` binary against real API servers and real git. See [`world`] for the harness.
#![cfg(test)]

mod objects;
mod world;

mod configuration;
mod connections;
mod crds;
mod fleet;
mod get;
mod render;
mod testbed;
mod up;
