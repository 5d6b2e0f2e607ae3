//! Compiles every contract under `argosy/`, with no need for protoc.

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

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=argosy");
    let mut files = files_under(Path::new("argosy"))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "proto"));
    files.sort();

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .skip_debug(CONFIDENTIAL)
        .compile_fds(compiler.file_descriptor_set())?;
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
