use super::*;

/// Writes names as they are, which the tar crate's own setters would refuse.
fn tar(members: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(name, kind, text) in members {
        let mut header = tar::Header::new_gnu();
        let (target, content) = if kind == EntryType::Regular { ("", text) } else { (text, "") };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// Each file's text, by its path.
fn unpacked(archive: &[u8], layout: Layout) -> Result<BTreeMap<String, String>> {
    let scratch = tempfile::tempdir().unwrap();
    let snapshot = unpack(archive, layout, 20_000, scratch.path())?.snapshot;
    let mut files = BTreeMap::new();
    for node in snapshot.walk(&snapshot.root(), true)? {
        if let Some(file) = snapshot.find_file(&node.path)? {
            files.insert(node.path, String::from_utf8_lossy(&snapshot.read(&file)?).into_owned());
        }
    }
    Ok(files)
}

#[test]
fn links_inside_a_chart_are_followed() {
    let archive = tar(&[
        ("./shop/", EntryType::Directory, ""),
        ("./shop/a/b", EntryType::Regular, "text"),
        ("./shop/soft", EntryType::Symlink, "a/b"),
        ("./shop/hard", EntryType::Link, "./shop/a/b"),
        ("./shop/pipe", EntryType::Fifo, ""),
    ]);
    let expected = ["a/b", "hard", "soft"].map(|name| (name.to_owned(), "text".to_owned()));
    assert_eq!(unpacked(&archive, Layout::Chart).unwrap(), expected.into());
}

#[test]
fn what_leaves_the_archive_or_its_limits_is_refused() {
    let large = "0".repeat(20_001);
    for (members, words) in [
        (&[("a/../../b", EntryType::Regular, "")][..], "outside"),
        (&[("a", EntryType::Symlink, "../b")], "outside"),
        (&[("a", EntryType::Symlink, "/b")], "outside"),
        (&[("a", EntryType::Link, "/b")], "a hard link"),
        (&[("a", EntryType::Symlink, "b"), ("a/c", EntryType::Regular, "")], "both as a folder and as a file"),
        (&[("a", EntryType::Regular, large.as_str())], "limit of 20000 bytes"),
        (&[("a", EntryType::Directory, ""); 50], "limit of 20000 bytes"),
    ] {
        let failure = unpacked(&gzip(&tar(members)), Layout::Plain).unwrap_err();
        assert!(failure.message.contains(words), "{words} in {failure}");
    }
}

#[test]
fn any_tree_is_read_back_and_damage_never_gives_other_files() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut members = Vec::new();
        for _ in 0..random.usize(1..8) {
            let folders: String = (0..random.usize(..3)).map(|_| ["a/", "a-b/", "a.b/"][random.usize(..3)]).collect();
            members
                .push((format!("{folders}{}", random.u8(..3)), random.u8(..4).to_string().repeat(random.usize(..600))));
        }
        let listed: Vec<_> = members.iter().map(|(name, text)| (&**name, EntryType::Regular, &**text)).collect();
        let mut archive = gzip(&tar(&listed));
        let expected: BTreeMap<_, _> = members.into_iter().collect();
        assert_eq!(unpacked(&archive, Layout::Plain).unwrap(), expected);
        assert!(unpacked(&archive[..random.usize(..archive.len())], Layout::Plain).is_err());
        let at = random.usize(..archive.len());
        archive[at] = random.u8(..);
        assert!(unpacked(&archive, Layout::Plain).ok().is_none_or(|files| files == expected));
    }
}

#[test]
fn all_members_of_a_gzip_file_are_read() {
    let whole = tar(&[("a", EntryType::Regular, "1"), ("b", EntryType::Regular, "2")]);
    let (first, second) = whole.split_at(1024);
    let archive = [gzip(first), gzip(second), vec![0; 100]].concat();
    assert_eq!(unpacked(&archive, Layout::Plain).unwrap().len(), 2);
}
