//! A shard: compares applications with their clusters and syncs them.
