//! Argo CD's resources, Secrets and settings: types and parsing.

pub mod application;
pub mod duration;
mod empty;
pub mod operation;
pub mod resource;
pub mod source;
pub mod status;
