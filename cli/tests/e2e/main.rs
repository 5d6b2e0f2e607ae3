//! End-to-end tests: the `argosy` binary against real API servers and real git. See [`world`] for the harness.
#![cfg(test)]

mod objects;
mod world;

mod admission;
mod automation;
mod bad_input;
mod big_objects;
mod compatibility;
mod configuration;
mod connections;
mod crds;
mod customizations;
mod dashboard;
mod deletion;
mod deploy;
mod destinations;
mod differences;
mod fleet;
mod get;
mod hooks;
mod kinds;
mod large;
mod lifecycle;
mod load;
mod operating;
mod ordering;
mod outages;
mod port_forward;
mod projects;
mod proof;
mod quiet;
mod render;
mod resuming;
mod retries;
mod services;
mod sets;
mod sources;
mod sync_options;
mod takeover;
mod testbed;
mod traces;
mod up;
mod waves;
mod webhooks;
