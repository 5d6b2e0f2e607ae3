//! Carries the sharding protocol to the control cluster and over gRPC, for shards and coordinators alike.

pub mod clock;
mod objects;
mod store;
pub mod wire;

use argosy_sharding::{Holder, ShardId};
pub use store::{LeaseChanges, Store, StoreError};

/// The identity of a process that has just started.
pub fn new_holder(id: &str) -> Holder {
    Holder { id: ShardId::new(id), incarnation: fastrand::u64(1..) }
}
