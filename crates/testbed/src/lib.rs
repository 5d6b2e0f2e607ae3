//! Real control planes, a git server and a workload simulator on loopback.
