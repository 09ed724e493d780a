//! Making an artifact of the manifests at a path of an archive.

use std::io::Read;

use flate2::{Compression, read::GzEncoder};
use tranche_api::FetchedSource;
use tranche_render::{Artifact, MAX_BYTES};

use crate::{
    archive::{self, Files, under},
    kustomize,
    program::{RenderPrograms, blocking},
};

/// A folder with a kustomization is built. Any other gives its YAML and JSON files, those of its subfolders too.
pub async fn within(
    programs: &RenderPrograms,
    files: Files,
    path: String,
    source: FetchedSource,
) -> Result<Artifact, String> {
    let manifests = match kustomize::file_in(&files, &path) {
        Some(_) => Files::from([("kustomize's output".to_owned(), kustomize::build(programs, files, path).await?)]),
        None => plain(files, &path)?,
    };
    if manifests.values().map(Vec::len).sum::<usize>() > MAX_BYTES {
        return Err(format!("its manifests come to more than {} MiB", MAX_BYTES >> 20));
    }
    blocking(move || {
        let digest = archive::digest(under(&manifests, ""));
        let gzipped = |(name, bytes): (String, Vec<u8>)| {
            let mut packed = Vec::new();
            GzEncoder::new(&bytes[..], Compression::default()).read_to_end(&mut packed).map(|_| (name, packed))
        };
        let files: Result<Vec<_>, _> = manifests.into_iter().map(gzipped).collect();
        Ok(Artifact::new(source, digest, files.map_err(|error| error.to_string())?))
    })
    .await
}

fn plain(mut files: Files, path: &str) -> Result<Files, String> {
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let is_manifest = |name: &str| {
        [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
            && !name.split('/').any(|step| step.starts_with('.'))
    };
    files.retain(|name, _| name == path || name.strip_prefix(&prefix).is_some_and(is_manifest));
    // Read as plain files, a kustomization's patches would be applied as objects.
    let mut folders = files.keys().filter_map(|name| Some(name.rsplit_once('/')?.0));
    match folders.find(|folder| kustomize::file_in(&files, folder).is_some()) {
        Some(folder) => {
            Err(format!("the folder {folder} has a kustomization, and the path does not. Give that folder as the path"))
        }
        None if files.is_empty() => Err(format!(
            "it has no YAML or JSON file in {}. Check its path",
            if path.is_empty() { "its root" } else { path }
        )),
        None => Ok(files),
    }
}
