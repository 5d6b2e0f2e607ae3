//! Packs a checkout for a sidecar.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use argosy_model::glob::matches_file_name;
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{Context, SHA256};

pub(super) const CHUNK_BYTES: usize = 1 << 16;

pub(super) struct Archive {
    pub(super) file: File,
    pub(super) checksum: String,
    pub(super) size: i64,
}

/// The archive is a nameless file in `scratch`.
pub(super) fn pack(checkout: &Path, exclusions: &[String], scratch: &Path) -> io::Result<Archive> {
    let mut builder = tar::Builder::new(GzEncoder::new(tempfile::tempfile_in(scratch)?, Compression::fast()));
    builder.follow_symlinks(false);
    builder.sparse(false);
    builder.mode(tar::HeaderMode::Deterministic);
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(checkout.join(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if !exclusions.iter().any(|pattern| matches_file_name(pattern, &path.to_string_lossy()) == Ok(true)) {
                builder.append_path_with_name(entry.path(), &path)?;
                pending.extend(entry.file_type()?.is_dir().then_some(path));
            }
        }
    }
    let mut file = builder.into_inner()?.finish()?;
    let size = file.stream_position()?.cast_signed();
    let checksum = checksum(&mut file)?;
    file.rewind()?;
    Ok(Archive { file, checksum, size })
}

fn checksum(file: &mut File) -> io::Result<String> {
    let (mut digest, mut buffer) = (Context::new(&SHA256), vec![0; CHUNK_BYTES]);
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(data_encoding::HEXLOWER.encode(digest.finish().as_ref())),
            length => digest.update(&buffer[..length]),
        }
    }
}
