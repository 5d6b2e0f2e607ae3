//! Resolves revisions and renders manifests.
