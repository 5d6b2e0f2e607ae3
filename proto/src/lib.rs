//! The gRPC contracts between Argosy's services, and with plugin sidecars.

pub mod coordinator;
pub mod plugin;
pub mod repo;
pub mod shard;

/// Every contract as an encoded `FileDescriptorSet`, for the reflection service.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
