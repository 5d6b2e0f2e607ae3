//! Places slots on shards and grants their watches.
