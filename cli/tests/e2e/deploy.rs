//! What is in `deploy/`. No container engine is needed: [`node`] runs Pods as processes.

mod installing;
mod monitoring;
mod node;
mod rendering;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use argosy_testbed::output_of;

use crate::world::Value;

/// A path from the repository's root.
fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(file(path)).unwrap()
}

/// `helm VERB argosy deploy/chart --values ...`
fn helm_with_chart(mut helm: Command, verb: &str, values: &Value) -> anyhow::Result<String> {
    let values_file = tempfile::NamedTempFile::new()?;
    std::fs::write(&values_file, values.to_string())?;
    output_of(helm.args([verb, "argosy"]).arg(file("deploy/chart")).arg("--values").arg(values_file.path()))
}
