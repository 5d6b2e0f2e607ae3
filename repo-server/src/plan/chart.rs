//! What a chart's text can reach beyond its values. Whatever it cannot reach stays out of the cache key.

use std::io::{self, Read};
use std::ops::BitOrAssign;
use std::sync::{Arc, LazyLock};

use regex::bytes::RegexSet;

use super::schema;
use crate::failure::{Failure, Result};
use crate::memo::Memo;
use crate::tree::{Inputs, Node, Snapshot};

/// Helm's own limit for an unpacked chart.
const ARCHIVE_BYTES: u64 = 100 << 20;
const ARCHIVE_DEPTH: usize = 10;
const SCHEMA: &str = "values.schema.json";

/// Found by words, so it errs towards "yes". Values count too, since a chart may pass them to `tpl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Reach {
    pub(super) kube_version: bool,
    pub(super) api_versions: bool,
    /// Random values or keys, which no two applications may share.
    pub(super) randomness: bool,
    /// Files outside the repository, through the references of a schema.
    pub(super) disk: bool,
}

impl BitOrAssign for Reach {
    fn bitor_assign(&mut self, other: Self) {
        self.kube_version |= other.kube_version;
        self.api_versions |= other.api_versions;
        self.randomness |= other.randomness;
        self.disk |= other.disk;
    }
}

impl Reach {
    pub(super) fn of_text(text: &[u8]) -> Self {
        static WORDS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new([
                r"(?-u)[kK]ubeVersion",
                r"(?-u)APIVersions",
                // All capabilities are handed on, or the whole context is printed.
                r"(?-u)\bCapabilities[^.]|\bto(Yaml|Json|PrettyJson|RawJson|Toml) \$[^.\w]|\$ *\| *to[A-Z]",
                r"(?-u)(rand(Alpha|Numeric|Ascii|Bytes|Int)|gen(CA|PrivateKey|SelfSignedCert|SignedCert))|uuidv4|shuffle|bcrypt|htpasswd|encryptAES",
            ])
            .expect("the patterns are valid")
        });
        let found = WORDS.matches(text);
        Self {
            kube_version: found.matched(0) || found.matched(2),
            api_versions: found.matched(1) || found.matched(2),
            randomness: found.matched(3),
            disk: false,
        }
    }

    pub(super) fn check_confined(self) -> Result<()> {
        let fault = "a values.schema.json of the chart is not valid JSON, or refers to a file outside the repository";
        if self.disk { Err(Failure::invalid(fault)) } else { Ok(()) }
    }
}

#[derive(Clone, Default)]
pub(super) struct Scan {
    pub(super) reach: Reach,
    /// The chart's name, if the file is a packaged one.
    pub(super) packaged: Option<Arc<str>>,
    /// As a git server answers for the URL of a repository.
    pub(super) is_web_page: bool,
    /// Matters only if the file has the name of a schema.
    refers_to_disk: bool,
}

/// Adds a chart's folder to the inputs.
pub(super) fn add(inputs: &mut Inputs, folder: &Node) -> Result<Reach> {
    let mut reach = Reach::default();
    for file in inputs.add_content(folder)? {
        reach |= scan(inputs.snapshot(), &file)?.reach;
    }
    // By name, since a schema may be a symlink to any file.
    for schema in inputs.named(SCHEMA)? {
        reach.disk |= scan(inputs.snapshot(), &schema)?.refers_to_disk;
    }
    Ok(reach)
}

pub(super) fn scan(snapshot: &Snapshot, file: &Node) -> Result<Scan> {
    static SCANS: LazyLock<Memo<Scan>> = LazyLock::new(|| Memo::new(8 << 20));
    SCANS.get(file.entry.id, || {
        let mut budget = ARCHIVE_BYTES;
        let scan = scan_bytes(&snapshot.read(file)?, &mut budget, 0).ok_or_else(|| {
            let limits = format!("more than {ARCHIVE_BYTES} bytes or {ARCHIVE_DEPTH} levels");
            Failure::invalid(format!("{} unpacks to {limits}", file.path))
        })?;
        Ok((scan, 0))
    })
}

fn is_web_page(content: &[u8]) -> bool {
    let starts_with = |tag: &str| {
        content.trim_ascii_start().get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag.as_bytes()))
    };
    starts_with("<!doctype html") || starts_with("<html")
}

/// `None` past the limits.
fn scan_bytes(content: &[u8], budget: &mut u64, depth: usize) -> Option<Scan> {
    if !content.starts_with(&[0x1f, 0x8b]) {
        return Some(Scan {
            reach: Reach::of_text(content),
            packaged: None,
            is_web_page: is_web_page(content),
            refers_to_disk: schema::refers_to_disk(content),
        });
    }
    let mut unpacked = Vec::new();
    // What is no archive is no chart either: Helm refuses it, or takes it as a plain file.
    let _ = flate2::read::MultiGzDecoder::new(content).take(*budget + 1).read_to_end(&mut unpacked);
    *budget = budget.checked_sub(unpacked.len() as u64).filter(|_| depth < ARCHIVE_DEPTH)?;
    let mut scan = Scan::default();
    let mut archive = tar::Archive::new(unpacked.as_slice());
    for entry in archive.entries().into_iter().flatten().map_while(io::Result::ok) {
        if let Some((name, "Chart.yaml")) = String::from_utf8_lossy(&entry.path_bytes()).split_once('/') {
            scan.packaged = Some(name.into());
        }
        let member = unpacked.get(entry.raw_file_position() as usize..).unwrap_or_default();
        let inner = scan_bytes(member.get(..entry.size() as usize).unwrap_or(member), budget, depth + 1)?;
        scan.reach |= inner.reach;
        scan.reach.disk |= inner.refers_to_disk && String::from_utf8_lossy(&entry.path_bytes()).contains(SCHEMA);
    }
    Some(scan)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_template_reaches() {
        for (text, expected) in [
            ("securityContext: {capabilities: {drop: [ALL]}} {{ toYaml $.Values }}", (false, false, false)),
            ("{{ .Capabilities.KubeVersion.Minor }}", (true, false, false)),
            ("kubeVersion: '>=1.20'", (true, false, false)),
            ("{{ .Capabilities.APIVersions.Has \"v1\" }}", (false, true, false)),
            ("{{ toJson .Capabilities }}", (true, true, false)),
            ("{{ toYaml $ }}", (true, true, false)),
            ("{{ randAlphaNum 8 }}", (false, false, true)),
            ("{{ genCAWithKey \"a\" 1 $key }}", (false, false, true)),
        ] {
            let reach = Reach::of_text(text.as_bytes());
            assert_eq!((reach.kube_version, reach.api_versions, reach.randomness), expected, "{text}");
        }
    }

    fn package(name: &str, content: &[u8]) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn looks_into_nested_archives_within_a_budget() {
        let outer = package("outer/charts/inner.tgz", &package("inner/templates/a.yaml", b"{{ uuidv4 }}"));
        assert!(scan_bytes(&outer, &mut 100_000, 0).unwrap().reach.randomness);
        assert!(scan_bytes(&outer, &mut 1000, 0).is_none());
    }
}
