//! The contract of Argo CD's plugin sidecars.

tonic::include_proto!("plugin");
