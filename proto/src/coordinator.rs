//! The coordinator's contract, `argosy.coordinator.v1`.

tonic::include_proto!("argosy.coordinator.v1");
