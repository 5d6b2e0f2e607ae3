//! What every service needs: logs, metrics, probes, TLS and shutdown.
