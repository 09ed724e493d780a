//! The programs that a sandbox can install: what each is called, which version of Kubernetes it belongs to, and how it is found in
//! a folder.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use super::versions::{Helm, Kubernetes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Etcd,
    ApiServer(Kubernetes),
    Controllers(Kubernetes),
    Kubectl,
    Prometheus,
    Helm(Helm),
    Kustomize,
}

impl Program {
    pub const ALL: [Self; 4] =
        [Self::Etcd, Self::ApiServer(Kubernetes::NEWEST), Self::Controllers(Kubernetes::NEWEST), Self::Kubectl];

    /// The version of Kubernetes that it belongs to, or is installed beside.
    pub fn kubernetes(self) -> Kubernetes {
        match self {
            Self::ApiServer(version) | Self::Controllers(version) => version,
            Self::Etcd | Self::Kubectl | Self::Prometheus | Self::Helm(_) | Self::Kustomize => Kubernetes::NEWEST,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer(_) => "kube-apiserver",
            Self::Controllers(_) => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Prometheus => "prometheus",
            Self::Helm(_) => "helm",
            Self::Kustomize => "kustomize",
        }
    }
}

pub fn names(programs: &[Program]) -> String {
    programs.iter().map(|program| program.name()).collect::<Vec<_>>().join(", ")
}

pub fn executable(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    folders
        .iter()
        .filter(|folder| !folder.as_os_str().is_empty())
        .filter_map(|folder| std::path::absolute(folder.join(name)).ok())
        .find(|path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0))
}
