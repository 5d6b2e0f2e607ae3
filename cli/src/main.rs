//! A sharded GitOps controller fleet that replaces Argo CD's controllers in place.

fn main() {}
