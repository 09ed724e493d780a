//! Building a folder with `kustomize`, with no plugins and nothing from outside its archive.

use std::collections::HashSet;

use serde_json::Value;
use tranche_render::read_documents;

use crate::{
    archive::{self, Files, resolve, under},
    program::{self, RenderPrograms, blocking},
};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The fields that may name a folder, or a remote base.
const BASES: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];

/// The path of a folder's kustomization.
pub fn file_in(files: &Files, folder: &str) -> Option<String> {
    NAMES.iter().filter_map(|name| resolve(folder, name)).find(|path| files.contains_key(path))
}

pub async fn build(programs: &RenderPrograms, files: Files, path: String) -> Result<Vec<u8>, String> {
    let scratch = program::scratch()?;
    let (root, folder) = (scratch.path().join("source"), format!("./source/{path}"));
    blocking(move || check_bases(&files, &path).and_then(|()| archive::write(&root, under(&files, "")))).await?;
    let built = programs.run(&programs.kustomize, &["build".into(), folder.into()], scratch.path(), b"").await;
    built.map_err(|error| format!("kustomize: {}", error.to_string().replace("./source/", "")))
}

/// Refuses, in plain words, a base that is not in the archive. The program could not reach one in any case.
fn check_bases(files: &Files, path: &str) -> Result<(), String> {
    let (mut folders, mut seen) = (vec![path.to_owned()], HashSet::new());
    while let Some(folder) = folders.pop() {
        let Some((name, bytes)) = file_in(files, &folder).and_then(|name| files.get_key_value(&name)) else { continue };
        let documents = read_documents(bytes).map_err(|error| format!("{name}: {error}"))?;
        let fields = documents.iter().flat_map(|document| document.value.as_object()).flatten();
        // Go's JSON reader takes a field in any case.
        let lists =
            fields.filter(|(key, _)| BASES.contains(&&*key.to_lowercase())).flat_map(|(_, list)| list.as_array());
        // Text of several lines is a transformer given in place.
        for base in lists.flatten().filter_map(Value::as_str).filter(|base| !base.contains('\n')) {
            let is_there = |path: &String| files.contains_key(path) || under(files, path).next().is_some();
            let found = resolve(&folder, base).filter(is_there);
            let found = found.ok_or_else(|| {
                format!("{name} names {base}, which is not in the artifact. Remote bases are not fetched")
            })?;
            folders.extend(seen.insert(found.clone()).then_some(found));
        }
    }
    Ok(())
}
