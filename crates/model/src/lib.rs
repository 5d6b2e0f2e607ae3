//! Argo CD's resources, Secrets and settings: types and parsing.

pub mod application;
pub mod cluster;
pub mod duration;
mod empty;
pub mod glob;
pub mod operation;
pub mod repository;
pub mod resource;
mod scalar;
pub mod secret;
pub mod source;
pub mod status;
pub mod yaml;
