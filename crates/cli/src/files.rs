//! Reading the manifests that `-f` and `-k` name.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tranche_api::{one_line, some_names};
use tranche_render::{MAX_BYTES, read_documents};
use walkdir::{DirEntry, WalkDir};

use crate::output::remark;

/// How deep to look for manifests that only `-R` would read. A home folder must not be walked whole for a hint.
const HINT_DEPTH: usize = 4;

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

/// Where a command's manifests are, as kubectl is told it.
#[derive(clap::Args, Clone, Default)]
pub struct Files {
    /// Files or folders of manifests, plain or gzipped; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1..)]
    pub paths: Vec<PathBuf>,
    /// Read the folders inside those folders too
    #[arg(short = 'R', long)]
    pub recursive: bool,
    /// A folder with a kustomization, which kustomize builds
    #[arg(short = 'k', long, value_name = "DIR")]
    pub kustomize: Option<PathBuf>,
}

impl Files {
    pub fn are_given(&self) -> bool {
        !self.paths.is_empty() || self.kustomize.is_some()
    }

    /// The objects. It is an error if there is none.
    pub fn read(&self) -> Result<Vec<Found>, BadInput> {
        if !self.are_given() {
            return Err(BadInput("give the manifests with -f FILE, or -k DIR".into()));
        }
        let (objects, left) = self.gather()?;
        let hint = format!("-R would also read {}", some_names(left.iter().map(|folder| folder.display().to_string())));
        match (objects.is_empty(), left.is_empty()) {
            (true, true) => return Err(BadInput("the input has no manifests".into())),
            (true, false) => return Err(BadInput(format!("the input has no manifests. {hint}"))),
            (false, false) => remark(format_args!("warning: {hint}")),
            (false, true) => {}
        }
        Ok(objects)
    }

    /// The objects, and the folders with manifests that were not read. A folder gives its YAML and JSON files, by name.
    pub fn gather(&self) -> Result<(Vec<Found>, BTreeSet<PathBuf>), BadInput> {
        let (mut objects, mut left) = (Vec::new(), BTreeSet::new());
        for path in &self.paths {
            let files = if path.is_dir() {
                manifests_in(path, self.recursive).map_err(|error| fault(path, error))?
            } else {
                vec![path.clone()]
            };
            for file in files {
                let mut steps = file.strip_prefix(path).unwrap_or(&file).iter();
                match steps.next().filter(|_| !self.recursive && steps.next().is_some()) {
                    Some(folder) => drop(left.insert(path.join(folder))),
                    None if is_kustomization(&file) => {
                        return Err(fault(&file, "it is a kustomization. Give its folder with -k"));
                    }
                    None => objects.extend(parse(&file, &bytes_of(&file).map_err(|error| fault(&file, error))?)?),
                }
            }
        }
        if let Some(folder) = &self.kustomize {
            objects.extend(parse(&folder.join("(built by kustomize)"), &build(folder)?)?);
        }
        Ok((objects, left))
    }
}

fn parse(file: &Path, bytes: &[u8]) -> Result<Vec<Found>, BadInput> {
    let documents = read_documents(bytes).map_err(|error| fault(file, error))?;
    let place = |line| format!("{}: line {line}", name(file));
    Ok(documents.into_iter().map(|found| Found { place: place(found.line), value: found.value }).collect())
}

/// Hidden folders, such as `.git` and `.github`, are passed over.
fn manifests_in(folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
    let is_hidden =
        |entry: &DirEntry| entry.file_type().is_dir() && entry.file_name().to_string_lossy().starts_with('.');
    let depth = if recursive { usize::MAX } else { HINT_DEPTH };
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let entries = entries.filter(|entry| recursive || !entry.as_ref().is_err_and(|error| error.depth() > 0));
    let mut files = entries.map(|entry| Ok(entry?.into_path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let name = file.to_string_lossy().to_lowercase();
        file.is_file() && [".yaml", ".yml", ".json"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
    });
    Ok(files)
}

fn is_kustomization(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem == "kustomization")
}

/// With the user's own rights and environment, as `kubectl apply -k` would build it.
fn build(folder: &Path) -> Result<Vec<u8>, BadInput> {
    let [_, kustomize] = tranche_sandbox::Programs::find_renderers();
    let built = Command::new(kustomize).args(["build", "--"]).arg(folder).stdin(Stdio::null()).output();
    let built = built.map_err(|error| BadInput(format!("-k needs kustomize in PATH: {error}")))?;
    match built.status.success() {
        true => Ok(built.stdout),
        false => Err(fault(folder, one_line(&String::from_utf8_lossy(&built.stderr), 2000))),
    }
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
