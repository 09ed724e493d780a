//! Reading the manifests that `-f` names.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;
use tranche_render::{MAX_BYTES, read_documents};

/// Wrong usage or unreadable input: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

/// An object, and where it was read.
pub struct Found {
    /// `FILE: line N`.
    pub place: String,
    pub value: Value,
}

/// The objects in these files, folders and `-`. A folder gives its YAML and JSON files, by name, as with kubectl.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Found>, BadInput> {
    let mut objects = Vec::new();
    for path in paths {
        let files =
            if path.is_dir() { manifests_in(path).map_err(|error| fault(path, error))? } else { vec![path.clone()] };
        for file in files {
            let bytes = bytes_of(&file).map_err(|error| fault(&file, error))?;
            let documents = read_documents(&bytes).map_err(|error| fault(&file, error))?;
            let place = |line| format!("{}: line {line}", name(&file));
            objects.extend(documents.into_iter().map(|found| Found { place: place(found.line), value: found.value }));
        }
    }
    Ok(objects)
}

fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let name = file.to_string_lossy().to_lowercase();
        file.is_file() && [".yaml", ".yml", ".json"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
    });
    files.sort();
    Ok(files)
}

fn bytes_of(file: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(fs::File::open(file)?) };
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn name(file: &Path) -> String {
    if file == Path::new("-") { "standard input".into() } else { file.display().to_string() }
}

fn fault(file: &Path, error: impl std::fmt::Display) -> BadInput {
    BadInput(format!("{}: {error}", name(file)))
}
