//! The gRPC contracts between Argosy's services.

pub mod coordinator;
pub mod repo;
pub mod shard;

/// Every contract as an encoded `FileDescriptorSet`, for the reflection service.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
