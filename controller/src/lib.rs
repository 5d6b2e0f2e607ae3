//! A shard: compares applications with their clusters and syncs them.

#[allow(dead_code, unused_imports)]
mod sources;
