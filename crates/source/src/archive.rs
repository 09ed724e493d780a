//! Unpacking archives into memory, within limits. No path or link may lead out of them.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use sha2::{Digest, Sha256};
use tar::EntryType;

const MAX_UNPACKED: u64 = 128 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_PATH: usize = 1024;

/// Files by their paths, which are relative and have no `.` or `..`.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What is left of the limits. The archives of one artifact share them, nested ones too.
pub struct Unpacker {
    bytes: u64,
    entries: usize,
}

impl Default for Unpacker {
    fn default() -> Self {
        Self { bytes: MAX_UNPACKED, entries: MAX_ENTRIES }
    }
}

/// `path` as seen from the folder `from`; `None` if it leads out of the root.
pub fn resolve(from: &str, path: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in from.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop()?,
            step => steps.push(step),
        }
    }
    (!path.starts_with('/')).then(|| steps.join("/"))
}

/// The files under a folder, each by its path from there.
pub fn under<'a>(files: &'a Files, folder: &str) -> impl Iterator<Item = (&'a str, &'a Vec<u8>)> + use<'a> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    files.range(prefix.clone()..).map_while(move |(path, bytes)| Some((path.strip_prefix(&prefix)?, bytes)))
}

impl Unpacker {
    /// The files of a tar archive, gzipped or not. A link to a file in it becomes a copy.
    pub fn unpack(&mut self, archive: &[u8]) -> Result<Files, String> {
        let is_gzipped = archive.starts_with(&[0x1f, 0x8b]);
        let plain: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(archive)) } else { Box::new(archive) };
        let (mut limited, mut files, mut links) = (plain.take(self.bytes + 1), Files::new(), Vec::new());
        let read = self.read(&mut limited, &mut files, &mut links);
        // The checksum is at the very end.
        let ended = io::copy(&mut limited, &mut io::sink());
        self.count(self.bytes + 1 - limited.limit())?;
        read.and(ended.map_err(damaged))?;
        for (path, target) in links {
            // One to a folder or to nothing is passed over, as Flux does with every link.
            let Some(bytes) = files.get(&target) else { continue };
            self.count(bytes.len() as u64)?;
            files.insert(path, bytes.clone());
        }
        Ok(files)
    }

    fn read(&mut self, plain: impl Read, files: &mut Files, links: &mut Vec<(String, String)>) -> Result<(), String> {
        for entry in tar::Archive::new(plain).entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            self.count_entry()?;
            let path = inside("", &String::from_utf8_lossy(&entry.path_bytes()))?;
            let target =
                entry.link_name_bytes().map(|name| String::from_utf8_lossy(&name).into_owned()).unwrap_or_default();
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => {
                    let mut bytes = Vec::new();
                    entry.read_to_end(&mut bytes).map_err(damaged)?;
                    files.insert(path, bytes);
                }
                EntryType::Symlink => links.push((path.clone(), inside(&format!("{path}/.."), &target)?)),
                EntryType::Link => links.push((path, inside("", &target)?)),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn count(&mut self, bytes: u64) -> Result<(), String> {
        self.bytes = self
            .bytes
            .checked_sub(bytes)
            .ok_or_else(|| format!("it unpacks to more than {} MiB", MAX_UNPACKED >> 20))?;
        Ok(())
    }

    pub fn count_entry(&mut self) -> Result<(), String> {
        self.entries = self.entries.checked_sub(1).ok_or_else(|| format!("it has more than {MAX_ENTRIES} files"))?;
        Ok(())
    }
}

pub fn inside(from: &str, path: &str) -> Result<String, String> {
    let shown = || tranche_api::one_line(path, 200);
    match resolve(from, path) {
        Some(resolved) if resolved.len() > MAX_PATH => Err(format!("the path {} is too long", shown())),
        Some(resolved) => Ok(resolved),
        None => Err(format!("the path or link {} leads out of the archive", shown())),
    }
}

fn damaged(_: io::Error) -> String {
    "it is not a tar archive, or is damaged".into()
}

/// A gzipped tar archive of these files, the same for the same files.
pub fn pack<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, bytes)?;
    }
    archive.into_inner()?.finish()
}

pub fn digest<'a>(files: impl IntoIterator<Item = (&'a str, &'a Vec<u8>)>) -> String {
    let mut hash = Sha256::new();
    for part in files.into_iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]) {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}

pub fn write<'a>(folder: &Path, files: impl IntoIterator<Item = (&'a str, &'a Vec<u8>)>) -> Result<(), String> {
    files.into_iter().try_for_each(|(name, bytes)| {
        let path = folder.join(name);
        let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, bytes));
        written.map_err(|error| format!("cannot unpack {name}: {error}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_entry(kind: EntryType, path: &str, target: &str) -> Result<Files, String> {
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(1);
        archive.append_data(&mut header.clone(), "./a/file", &b"1"[..]).unwrap();
        header.set_size(0);
        header.set_entry_type(kind);
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, io::empty()).unwrap();
        Unpacker::default().unpack(&archive.into_inner().unwrap())
    }

    #[test]
    fn no_path_or_link_leads_out() {
        assert_eq!(with_entry(EntryType::Symlink, "b/link", "../a/file").unwrap()["b/link"], b"1");
        for (kind, path, target) in [
            (EntryType::Regular, "a/../../x", ""),
            (EntryType::Regular, "/x", ""),
            (EntryType::Symlink, "b/link", "../../x"),
            (EntryType::Symlink, "link", "/x"),
            (EntryType::Link, "b/link", "../x"),
        ] {
            assert!(
                with_entry(kind, path, target).unwrap_err().ends_with("leads out of the archive"),
                "{path} {target}"
            );
        }
    }

    #[test]
    fn a_damaged_archive_and_one_past_a_limit_are_refused() {
        let archive = pack([("a", &[0; 5000][..]), ("b", b"")]).unwrap();
        assert_eq!(Unpacker::default().unpack(&archive).unwrap().len(), 2);
        for damaged in [&archive[..archive.len() - 4], b"<html>"] {
            assert_eq!(Unpacker::default().unpack(damaged).unwrap_err(), "it is not a tar archive, or is damaged");
        }
        assert!(Unpacker { bytes: 4000, entries: 2 }.unpack(&archive).unwrap_err().contains("unpacks to more than"));
        assert!(Unpacker { bytes: 40_000, entries: 1 }.unpack(&archive).unwrap_err().contains("files"));
    }
}
