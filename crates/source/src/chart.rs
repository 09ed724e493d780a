//! Making an artifact of a chart's archive or folder.

use std::{io, path::Path};

use serde::Deserialize;
use tranche_api::FetchedSource;
use tranche_render::Artifact;

use crate::{
    archive::{self, Files, Unpacker, under},
    program::{self, RenderPrograms, blocking},
};

/// The name of a chart's archive among its artifact's files.
pub const ARCHIVE: &str = "chart.tgz";
/// Subcharts are seldom more than two deep.
const MAX_NESTING: usize = 8;

#[derive(Deserialize)]
struct Metadata {
    name: String,
    version: String,
}

/// A chart's archive, from its name and its files.
pub fn pack_chart(name: &str, files: &[(&str, &str)]) -> io::Result<Vec<u8>> {
    let paths: Vec<_> = files.iter().map(|(path, _)| format!("{name}/{path}")).collect();
    archive::pack(paths.iter().zip(files).map(|(path, (_, text))| (&**path, text.as_bytes())))
}

/// `digest` is of what it was fetched as.
pub async fn of_archive(packed: Vec<u8>, digest: String) -> Result<Artifact, String> {
    blocking(move || {
        let mut unpacker = Unpacker::default();
        let files = unpacker.unpack(&packed)?;
        let folder = top_folder(&files).ok_or("it is no packaged chart: its top folder has no Chart.yaml")?;
        let text = files.get(&format!("{folder}/Chart.yaml")).map_or(&[][..], Vec::as_slice);
        let Metadata { name, version } =
            serde_saphyr::from_slice(text).map_err(|_| "its Chart.yaml has no name and version, or is not YAML")?;
        let (source, files_digest) =
            (FetchedSource::new(&name, &version, &digest), archive::digest(under(&files, folder)));
        let mut artifact = Artifact::new(source, files_digest, [(ARCHIVE.to_owned(), packed)]);
        artifact.uses_lookup = uses_lookup(&files, &mut unpacker, MAX_NESTING)?;
        Ok(artifact)
    })
    .await
}

fn top_folder(files: &Files) -> Option<&str> {
    files.keys().filter_map(|path| path.strip_suffix("/Chart.yaml")).find(|folder| !folder.contains('/'))
}

/// The chart at a path of some files: a folder, or an archive.
pub async fn within(
    programs: &RenderPrograms,
    mut files: Files,
    path: String,
    digest: String,
) -> Result<Artifact, String> {
    if let Some(packed) = files.remove(&path) {
        return of_archive(packed, digest).await;
    }
    let scratch = program::scratch()?;
    let folder = scratch.path().join("chart");
    let write = move || {
        let has_chart = under(&files, &path).any(|(name, _)| name == "Chart.yaml");
        let found = if has_chart { Some(&*path) } else { top_folder(&files).filter(|_| path.is_empty()) };
        let found = found.ok_or_else(|| {
            format!("it has no Chart.yaml in {}. Check its path", if path.is_empty() { "its root" } else { &path })
        })?;
        archive::write(&folder, under(&files, found)).map(|()| folder)
    };
    of_archive(package(programs, &blocking(write).await?).await?, digest).await
}

/// Helm packs the folder itself, so that `.helmignore` counts and a missing dependency is found.
pub async fn package(programs: &RenderPrograms, folder: &Path) -> Result<Vec<u8>, String> {
    let (scratch, folder) = (program::scratch()?, std::path::absolute(folder).map_err(|error| error.to_string())?);
    let arguments = ["package".into(), folder.clone().into_os_string(), "--destination=out".into()];
    let packed = programs.run(&programs.helm, &arguments, scratch.path(), b"").await;
    packed.map_err(|error| error.to_string().replace(&*folder.to_string_lossy(), "."))?;
    let read =
        || std::fs::read(std::fs::read_dir(scratch.path().join("out"))?.next().ok_or(io::ErrorKind::NotFound)??.path());
    read().map_err(|error| format!("helm has made no archive: {error}"))
}

fn uses_lookup(files: &Files, unpacker: &mut Unpacker, nesting: usize) -> Result<bool, String> {
    let mut found = false;
    for (path, bytes) in files {
        if path.ends_with(".tgz") && path.rsplit('/').nth(1) == Some("charts") {
            let nesting = nesting.checked_sub(1).ok_or("its subcharts are nested too deeply")?;
            found |= uses_lookup(&unpacker.unpack(bytes)?, unpacker, nesting)?;
        } else if path.contains("/templates/") {
            found |= calls_lookup(&String::from_utf8_lossy(bytes));
        }
    }
    Ok(found)
}

fn calls_lookup(template: &str) -> bool {
    let actions = template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let mut actions = actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*"));
    actions.any(|action| action.split(|c: char| c.is_whitespace() || c == '(' || c == '=').any(|word| word == "lookup"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_counts_only_where_it_is_called() {
        assert!(calls_lookup(r#"a: {{- $old := (lookup "v1" "Secret" .Release.Namespace "a") }}"#));
        assert!(!calls_lookup("# lookup it\n{{/* a lookup here */}} {{ .Values.lookup }} {{ $lookup }}"));
    }
}
