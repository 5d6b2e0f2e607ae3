//! A shard: compares applications with their clusters and syncs them.

#[allow(dead_code, unused_imports)]
mod sources;

#[allow(dead_code)]
mod budget;
#[allow(dead_code)]
mod membership;
