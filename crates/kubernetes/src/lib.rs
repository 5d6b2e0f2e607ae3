//! Connections to API servers, and a live view of the control cluster.
