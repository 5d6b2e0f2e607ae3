//! A shard's contract, `argosy.shard.v1`.

tonic::include_proto!("argosy.shard.v1");
