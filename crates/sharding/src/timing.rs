//! The protocol's intervals. Each is measured on one process's monotonic clock; no two clocks are ever compared.

use std::time::Duration;

/// How long a Lease must be seen unchanged before it may be taken from its holder.
pub const LEASE_DURATION: Duration = Duration::from_secs(14);

/// How long after sending a successful renewal its holder may act. The rest of [`LEASE_DURATION`] is the margin for
/// clock drift and for requests that were cancelled but still arrive.
pub const GOOD_FOR: Duration = Duration::from_secs(10);

pub(crate) const RENEW_EVERY: Duration = Duration::from_secs(3);

/// When a driver must give up on a request for a Lease, so that a renewal gets a second try within [`GOOD_FOR`].
pub(crate) const LEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) const ASSIGNMENT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) const RETRY_AFTER: Duration = Duration::from_millis(500);

/// How often a shard looks at a Lease that its predecessor still holds.
pub(crate) const SHARD_PROBE: Duration = Duration::from_secs(1);

/// How long a standby may hear nothing of the leader's Lease before it asks, to tell a dead leader from an outage.
pub(crate) const STANDBY_PROBE: Duration = Duration::from_secs(4);

/// A coordinator that hears nothing from the control cluster for this long has had an outage. Shorter ones let no
/// Lease expire.
pub(crate) const OUTAGE: Duration = Duration::from_secs(6);

/// How long a revoked claim may go on writing.
pub(crate) const DRAIN_LIMIT: Duration = Duration::from_secs(10);

/// The same, on a shard that is stopping.
pub(crate) const LEAVE_LIMIT: Duration = Duration::from_secs(2);

/// How long a claim still holds up its hand-over after its writes were cancelled.
pub const CANCEL_GRACE: Duration = Duration::from_secs(1);
