//! Turns a tar archive into a snapshot. Nothing is written under a name from the archive: all content goes to one file.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::GzDecoder;
use gix::ObjectId;
use tar::EntryType;
use tempfile::{NamedTempFile, TempPath};

use crate::failure::{Failure, Result};
use crate::tree::{Entry, Kind, Objects, Snapshot, path};

const ENTRIES: usize = 100_000;
const PATH_BYTES: usize = 1024;
/// For the headers of one entry, which the tar crate holds in memory.
const HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Unpacked {
    pub(super) snapshot: Snapshot,
    /// On disk, and roughly in memory.
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Plain,
    /// All is in one folder, which becomes the root.
    Chart,
}

/// The archive may be gzipped. `limit` is on its unpacked size.
pub(super) fn unpack(archive: impl Read, layout: Layout, limit: u64, scratch: &Path) -> Result<Unpacked> {
    let mut archive = BufReader::new(archive);
    let inner: Box<dyn Read> = match archive.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(Gunzip(Some(GzDecoder::new(archive)))),
        [] => return Err(damaged()),
        _ => Box::new(archive),
    };
    let allowance = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { inner, allowance: &allowance });
    let (mut builder, mut total) = (Builder::new(scratch)?, 0_u64);
    for member in archive.entries().map_err(|_| damaged())? {
        let mut member = member.map_err(|_| damaged())?;
        total = total.saturating_add(HEADER_BYTES - allowance.get()).saturating_add(member.size());
        if total > limit {
            return Err(Failure::invalid(format!("the archive unpacks to more than the limit of {limit} bytes")));
        }
        allowance.set(member.size());
        builder.add_member(&mut member, layout)?;
        io::copy(&mut member, &mut io::sink()).map_err(|_| damaged())?;
        allowance.set(HEADER_BYTES);
    }
    // Gzip's checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(|_| damaged())?;
    Ok(builder.finish())
}

/// A snapshot that holds one file.
pub(super) fn single(name: &str, content: &[u8], scratch: &Path) -> Result<Unpacked> {
    let mut builder = Builder::new(scratch)?;
    let id = builder.store(content, content.len() as u64)?;
    builder.insert(name, Entry { kind: Kind::File, id })?;
    Ok(builder.finish())
}

fn damaged() -> Failure {
    Failure::invalid("the download is damaged, or is no tar archive")
}

/// Reads all members of a gzip file. `MultiGzDecoder` would fail at the zeros that some tars pad it with.
struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() || !member.get_mut().fill_buf()?.starts_with(&[0x1f]) {
                return Ok(count);
            }
            self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

struct Metered<'a> {
    inner: Box<dyn Read + 'a>,
    allowance: &'a Cell<u64>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?);
        Ok(count)
    }
}

struct Builder {
    file: NamedTempFile,
    length: u64,
    blobs: HashMap<ObjectId, (u64, u64)>,
    /// By path, so a folder comes before all in it. The ids of folders are filled in last.
    entries: BTreeMap<String, Entry>,
}

const FOLDER: Entry = Entry { kind: Kind::Folder, id: ObjectId::Sha1([0; 20]) };

impl Builder {
    fn new(scratch: &Path) -> Result<Self> {
        Ok(Self { file: NamedTempFile::new_in(scratch)?, length: 0, blobs: HashMap::new(), entries: BTreeMap::new() })
    }

    fn add_member(&mut self, member: &mut tar::Entry<impl Read>, layout: Layout) -> Result<()> {
        let name = member_path(&member.path_bytes(), layout)?;
        let target = member.link_name_bytes().unwrap_or_default().into_owned();
        let entry = match member.header().entry_type() {
            _ if name.is_empty() => return Ok(()),
            EntryType::Directory => FOLDER,
            EntryType::Symlink => Entry { kind: Kind::Link, id: self.store(&target[..], target.len() as u64)? },
            EntryType::Link => match self.entries.get(&member_path(&target, layout)?) {
                Some(entry) if entry.kind != Kind::Folder => *entry,
                _ => return Err(Failure::invalid("a hard link to no file of the archive").about(name)),
            },
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let runs = member.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                let size = member.size();
                Entry { kind: if runs { Kind::Executable } else { Kind::File }, id: self.store(member, size)? }
            }
            _ => return Ok(()),
        };
        self.insert(&name, entry)
    }

    fn store(&mut self, mut content: impl Read, size: u64) -> Result<ObjectId> {
        if self.blobs.len() >= ENTRIES {
            return Err(too_many());
        }
        let (mut hasher, start) = (blake3::Hasher::new_derive_key("argosy archive file"), self.length);
        let mut buffer = [0; 16 << 10];
        while let count @ 1.. = content.read(&mut buffer).map_err(|_| damaged())? {
            hasher.update(&buffer[..count]);
            self.file.write_all(&buffer[..count])?;
            self.length += count as u64;
        }
        if self.length - start != size {
            return Err(damaged());
        }
        self.blobs.insert(id(&hasher), (start, size));
        Ok(id(&hasher))
    }

    /// As when unpacking, a later file replaces an earlier one.
    fn insert(&mut self, mut name: &str, mut entry: Entry) -> Result<()> {
        while !name.is_empty() {
            match self.entries.insert(name.to_owned(), entry) {
                Some(old) if (old.kind == Kind::Folder) != (entry.kind == Kind::Folder) => {
                    return Err(Failure::invalid(format!("the archive has {name} both as a folder and as a file")));
                }
                Some(_) => break,
                None if self.entries.len() > ENTRIES => return Err(too_many()),
                None => (name, entry) = (path::parent(name), FOLDER),
            }
        }
        Ok(())
    }

    fn finish(self) -> Unpacked {
        let bytes = self.length + 1024 * self.entries.len() as u64;
        let (mut open, mut folders) = (HashMap::<&str, Vec<(String, Entry)>>::new(), HashMap::new());
        let mut close = |entries: Option<Vec<(String, Entry)>>| {
            let mut hasher = blake3::Hasher::new_derive_key("argosy archive folder");
            for (name, entry) in entries.iter().flatten() {
                hasher.update(&name.len().to_le_bytes()).update(name.as_bytes());
                hasher.update(&[entry.kind as u8]).update(entry.id.as_bytes());
            }
            folders.insert(id(&hasher), entries.unwrap_or_default());
            id(&hasher)
        };
        for (path, entry) in self.entries.iter().rev() {
            let id = if entry.kind == Kind::Folder { close(open.remove(path.as_str())) } else { entry.id };
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
            open.entry(parent).or_default().push((name.to_owned(), Entry { id, ..*entry }));
        }
        let root = close(open.remove(""));
        let stored = Stored { file: self.file.into_temp_path(), blobs: self.blobs, folders };
        Unpacked { snapshot: Snapshot::new(stored, root), bytes }
    }
}

fn too_many() -> Failure {
    Failure::invalid(format!("the archive has more than the limit of {ENTRIES} entries"))
}

fn id(hasher: &blake3::Hasher) -> ObjectId {
    ObjectId::from_bytes_or_panic(&hasher.finalize().as_bytes()[..20])
}

fn member_path(written: &[u8], layout: Layout) -> Result<String> {
    if written.len() > PATH_BYTES {
        return Err(Failure::invalid(format!("the archive has a path longer than the limit of {PATH_BYTES} bytes")));
    }
    let written = String::from_utf8_lossy(written);
    let parts = written.split('/').filter(|part| !matches!(*part, "" | "."));
    if parts.clone().any(|part| part == ".." || part.contains('\0')) {
        return Err(Failure::invalid(format!("the archive has the path {written:?}, which may lead outside it")));
    }
    Ok(parts.skip(usize::from(layout == Layout::Chart)).collect::<Vec<_>>().join("/"))
}

/// The file goes with the last snapshot that uses it.
struct Stored {
    file: TempPath,
    /// Offsets and sizes.
    blobs: HashMap<ObjectId, (u64, u64)>,
    folders: HashMap<ObjectId, Vec<(String, Entry)>>,
}

impl Stored {
    fn locate(&self, id: ObjectId) -> Result<(u64, u64)> {
        self.blobs.get(&id).copied().ok_or_else(damaged)
    }
}

impl Objects for Stored {
    fn entries(&self, id: ObjectId) -> Result<Vec<(String, Entry)>> {
        self.folders.get(&id).cloned().ok_or_else(damaged)
    }

    fn size(&self, id: ObjectId) -> Result<u64> {
        Ok(self.locate(id)?.1)
    }

    fn content(&self, id: ObjectId) -> Result<Vec<u8>> {
        let (offset, size) = self.locate(id)?;
        let mut content = vec![0; size as usize];
        std::fs::File::open(&self.file)?.read_exact_at(&mut content, offset)?;
        Ok(content)
    }
}

#[cfg(test)]
mod tests;
