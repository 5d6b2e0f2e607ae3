//! Argo CD's resources, Secrets and settings: types and parsing.
