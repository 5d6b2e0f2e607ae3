//! End-to-end tests: the `argosy` binary against real API servers and real git. See [`world`] for the harness.
#![cfg(test)]

mod objects;
mod world;

mod automation;
mod bad_input;
mod big_objects;
mod configuration;
mod connections;
mod crds;
mod customizations;
mod deletion;
mod destinations;
mod fleet;
mod get;
mod kinds;
mod lifecycle;
mod ordering;
mod outages;
mod proof;
mod quiet;
mod render;
mod services;
mod sources;
mod testbed;
mod up;
mod webhooks;
