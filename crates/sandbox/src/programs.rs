//! Finding the programs, and installing those that are missing.

mod cache;
mod conda;
mod program;
mod progress;
mod releases;
mod versions;

use std::{
    env,
    path::{Path, PathBuf},
};

use self::{
    cache::ProgramCache,
    conda::Conda,
    program::{Program, executable, names},
    releases::Releases,
};
use crate::{Error, InstallError, group::Group};
pub use versions::{Helm, Kubernetes};

const RENDERERS: [Program; 2] = [Program::Helm(Helm::V4), Program::Kustomize];

/// Where the programs that a sandbox runs are.
#[derive(Clone, Debug)]
pub struct Programs {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) controllers: PathBuf,
    kubectl: PathBuf,
}

impl Programs {
    /// Looks for each of etcd, kube-apiserver, kube-controller-manager and kubectl in `KUBEBUILDER_ASSETS`, `PATH` and
    /// the user's cache, in that order, and installs into the cache those that are in none. Progress goes to stderr.
    pub fn find_or_install() -> Result<Self, Error> {
        Sources::of_user().find_or_install()
    }

    /// The path of kubectl.
    pub fn kubectl(&self) -> &Path {
        &self.kubectl
    }

    /// The path of helm. A sandbox runs without it, so it is found or installed only when this is called.
    pub fn find_or_install_helm() -> Result<PathBuf, Error> {
        Sources::of_user().provide([Program::Helm(Helm::V4)]).map(|[path]| path)
    }

    /// The paths of helm and kustomize, which the operator renders with. They are installed if need be.
    pub fn find_or_install_renderers() -> Result<[PathBuf; 2], Error> {
        Sources::of_user().provide(RENDERERS)
    }

    /// The same paths, with nothing installed: one that is not found is given by its name.
    pub fn find_renderers() -> [PathBuf; 2] {
        let sources = Sources::of_user();
        RENDERERS.map(|program| sources.find([program]).map_or(program.name().into(), |[path]| path))
    }

    /// The path of this version of helm in the user's cache, where it is installed if need be.
    pub fn install_helm(version: Helm) -> Result<PathBuf, Error> {
        Sources::of_user().cache_only().provide([Program::Helm(version)]).map(|[path]| path)
    }

    /// The same programs, but with this version's API server and controller manager, from the user's cache.
    pub(crate) fn with_servers_of(&self, version: Kubernetes) -> Result<Self, Error> {
        let servers = [Program::ApiServer(version), Program::Controllers(version)];
        let [api_server, controllers] = Sources::of_user().cache_only().provide(servers)?;
        Ok(Self { api_server, controllers, ..self.clone() })
    }
}

/// Everywhere that a program can come from.
struct Sources {
    folders: Vec<PathBuf>,
    cache: Option<ProgramCache>,
    conda: Option<Conda>,
    releases: Releases,
}

/// The path of prometheus, which is found and installed as the others are.
pub(crate) fn find_or_install_prometheus() -> Result<PathBuf, Error> {
    Sources::of_user().provide([Program::Prometheus]).map(|[path]| path)
}

impl Sources {
    fn of_user() -> Self {
        let path: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        Self {
            conda: Conda::find(&path),
            folders: assets.into_iter().chain(path).collect(),
            cache: ProgramCache::of_user(env::var_os("XDG_CACHE_HOME").map(PathBuf::from), env::home_dir()),
            releases: Releases::official(),
        }
    }

    /// For when the version matters: a program in the user's own folders could be of any version.
    fn cache_only(self) -> Self {
        Self { folders: Vec::new(), ..self }
    }

    fn find_or_install(&self) -> Result<Programs, Error> {
        let [etcd, api_server, controllers, kubectl] = self.provide(Program::ALL)?;
        Ok(Programs { etcd, api_server, controllers, kubectl })
    }

    fn provide<const N: usize>(&self, programs: [Program; N]) -> Result<[PathBuf; N], Error> {
        let missing = match self.find(programs) {
            Ok(paths) => return Ok(paths),
            Err(missing) => missing,
        };
        let cache = self.cache.as_ref().ok_or_else(|| failed(&missing, InstallError::NoCache))?;
        let _lock = cache.lock()?;
        // Whoever held the lock before may have installed them.
        if let Err(missing) = self.find(programs) {
            let scratch = cache.scratch()?;
            let folder = self.fetch(&missing, &scratch).map_err(|cause| failed(&missing, cause))?;
            missing.iter().try_for_each(|&program| cache.keep(&folder, program, scratch.dir()))?;
        }
        self.find(programs).map_err(|missing| failed(&missing, InstallError::NotExecutable(cache.root().to_owned())))
    }

    /// All the programs, or which are missing.
    fn find<const N: usize>(&self, programs: [Program; N]) -> Result<[PathBuf; N], Vec<Program>> {
        let found = programs.map(|program| {
            let cached = self.cache.as_ref().map(|cache| cache.folder(program));
            let folders: Vec<_> = self.folders.iter().cloned().chain(cached).collect();
            executable(&folders, program.name()).ok_or(program)
        });
        let missing: Vec<_> = found.iter().filter_map(|found| found.as_ref().err().copied()).collect();
        if missing.is_empty() { Ok(found.map(Result::unwrap_or_default)) } else { Err(missing) }
    }

    /// Returns the folder, inside the scratch folder, that now holds the programs.
    fn fetch(&self, programs: &[Program], scratch: &Group) -> Result<PathBuf, InstallError> {
        let download = || self.releases.fetch(programs, scratch.dir()).map(|()| scratch.dir().to_owned());
        match &self.conda {
            None => download(),
            Some(conda) => conda
                .fetch(programs, scratch)
                .or_else(|first| download().map_err(|second| InstallError::Both(first.into(), second.into()))),
        }
    }
}

fn failed(missing: &[Program], cause: InstallError) -> Error {
    Error::Install { missing: names(missing), cause }
}

#[cfg(test)]
mod tests;
