//! Compiles every contract, with no need for protoc.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Messages that can hold credentials. Their `Debug` is written by hand.
const CONFIDENTIAL: [&str; 4] = [
    ".argosy.repo.v1.Repository",
    ".argosy.repo.v1.Credentials",
    ".argosy.repo.v1.RenderRequest",
    ".argosy.repo.v1.RenderResponse",
];
/// Messages that the coordinator's API passes on.
const SHOWN_AS_JSON: [&str; 3] =
    [".argosy.shard.v1.GetDiffResponse", ".argosy.shard.v1.ObjectDiff", ".argosy.shard.v1.Hunk"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=argosy");
    let mut files = files_under(Path::new("argosy"))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "proto"));
    files.sort();

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    let as_json = r#"#[derive(serde::Serialize)] #[serde(rename_all = "camelCase")]"#;
    SHOWN_AS_JSON
        .iter()
        .fold(tonic_prost_build::configure(), |builder, message| builder.message_attribute(message, as_json))
        .bytes(".")
        .btree_map(".")
        .skip_debug(CONFIDENTIAL)
        .field_attribute(".argosy.shard.v1.ObjectDiff.verdict", r#"#[serde(serialize_with = "verdict_name")]"#)
        .compile_fds(compiler.file_descriptor_set())?;

    // No service of ours answers this one, so it stays out of the descriptors for reflection.
    println!("cargo::rerun-if-changed=argocd");
    tonic_prost_build::configure().bytes(".").compile_fds(protox::compile(["argocd/plugin.proto"], ["."])?)?;
    Ok(())
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}
