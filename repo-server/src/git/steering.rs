//! Reads the files by which a repository steers git: `.gitmodules`, `.lfsconfig` and LFS pointers.

use gix::config::File;
use gix::config::file::Metadata;

use super::address::{Address, Transport};
use crate::failure::{Failure, Result};
use crate::tree::{FILE_BYTES, path};

const CONFIG_BYTES: usize = 1 << 20;

fn parse(name: &str, content: &[u8]) -> Result<File> {
    let content = Some(content).filter(|content| content.len() <= CONFIG_BYTES);
    // The parser's message quotes the text, which may hold a password.
    let file = content.and_then(|content| File::from_bytes_no_includes(content, Metadata::api(), <_>::default()).ok());
    file.ok_or_else(|| Failure::invalid(format!("{name} is not a git configuration of at most {CONFIG_BYTES} bytes")))
}

/// `None` if the submodule is never to be checked out.
pub(super) fn submodule_url(gitmodules: &[u8], wanted: &str) -> Result<Option<String>> {
    let file = parse(".gitmodules", gitmodules)?;
    let is_wanted = |given: &str| path::join("", given).is_ok_and(|given| given == wanted);
    let mut sections = file.sections_by_name("submodule").into_iter().flatten();
    let section = sections.find(|section| section.value("path").is_some_and(|path| is_wanted(&path.to_string())));
    if section.as_ref().and_then(|section| section.value("update")).is_some_and(|update| update == "none") {
        return Ok(None);
    }
    let url = section.and_then(|section| section.value("url"));
    url.map(|url| Some(url.to_string())).ok_or_else(|| Failure::invalid(".gitmodules has no URL for it"))
}

/// The LFS server, if it is not the repository's own.
pub(super) fn lfs_server(lfsconfig: &[u8]) -> Result<Option<String>> {
    let file = parse(".lfsconfig", lfsconfig)?;
    let Some(url) = file.string("lfs.url").or_else(|| file.string("remote.origin.lfsurl")) else { return Ok(None) };
    match Address::parse(&url.to_string()) {
        Ok(Address { url, transport: Transport::Http { .. }, .. }) => Ok(Some(url)),
        _ => Err(Failure::invalid("the URL in .lfsconfig must be http or https")),
    }
}

pub(super) struct Pointer {
    /// A SHA-256 hash, in hexadecimal.
    pub(super) oid: String,
    pub(super) size: u64,
}

impl Pointer {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let text = str::from_utf8(text).unwrap_or_default();
        let field = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let oid = field("oid sha256:").filter(|oid| oid.len() == 64 && oid.bytes().all(|b| b.is_ascii_hexdigit()));
        match (oid, field("size ").and_then(|size| size.parse().ok())) {
            _ if field("ext-").is_some() => Err(Failure::unsupported("an extension of Git LFS")),
            (Some(oid), Some(size @ ..=FILE_BYTES)) => Ok(Self { oid: oid.to_lowercase(), size }),
            (Some(_), Some(_)) => Err(Failure::invalid(format!("larger than the limit of {FILE_BYTES} bytes"))),
            _ => Err(Failure::invalid("not a valid Git LFS pointer")),
        }
    }
}

impl std::fmt::Display for Pointer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}", self.oid, self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_submodule_by_its_path() {
        let text = "\u{feff}[submodule \"a\"]\r\n\tpath = \"my lib/\"\r\n\tURL = ../a ; note\r\n\
                    [submodule \"b\"]\r\npath = b\r\nurl = ../b\r\nupdate = none\r\n";
        let find = |path| submodule_url(text.as_bytes(), path).ok();
        assert_eq!([find("my lib"), find("b"), find("a")], [Some(Some("../a".into())), Some(None), None]);
    }

    #[test]
    fn an_lfs_server_is_never_local() {
        let server = |url| lfs_server(format!("[lfs]\nurl = {url}\n").as_bytes()).ok().flatten();
        assert_eq!(server("https://lfs.example/a").as_deref(), Some("https://lfs.example/a"));
        assert_eq!([server("file:///srv/a"), server("/srv/a"), server("git@h:a")], [None, None, None]);
    }

    #[test]
    fn a_garbled_pointer_is_refused_or_names_a_plain_file_of_bounded_size() {
        let good = Pointer { oid: "ab".repeat(32), size: FILE_BYTES }.to_string();
        assert_eq!(Pointer::parse(good.replace('\n', "\r\n").as_bytes()).unwrap().to_string(), good);
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let mut text = good.clone().into_bytes();
            text[random.usize(..good.len())] = *random.choice(b"./9-\n\xff").unwrap();
            if let Ok(Pointer { oid, size }) = Pointer::parse(&text) {
                assert!(oid.len() == 64 && oid.chars().all(char::is_alphanumeric) && size <= FILE_BYTES);
            }
        }
    }
}
