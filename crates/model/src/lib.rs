//! Argo CD's resources, Secrets and settings: types and parsing.

pub mod application;
pub mod cluster;
pub mod duration;
mod empty;
pub mod glob;
pub mod json;
pub mod operation;
pub mod project;
pub mod repository;
pub mod resource;
pub mod scalar;
pub mod secret;
pub mod selector;
pub mod settings;
pub mod source;
pub mod status;
pub mod versions;
pub mod yaml;
