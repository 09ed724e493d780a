//! Fetching programs from conda-forge, with whichever conda tool the user has.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use super::{
    program::{Program, executable, names},
    progress,
};
use crate::{InstallError, group::Group, server::Server};

const TOOLS: [&str; 4] = ["micromamba", "mamba", "conda", "pixi"];
const CHANNEL: &str = "conda-forge";

pub(super) struct Conda {
    tool: &'static str,
    path: PathBuf,
}

impl Conda {
    pub(super) fn find(folders: &[PathBuf]) -> Option<Self> {
        TOOLS.into_iter().find_map(|tool| Some(Self { tool, path: executable(folders, tool)? }))
    }

    /// Makes a throwaway environment in the scratch folder, and returns its folder of programs.
    pub(super) fn fetch(&self, programs: &[Program], scratch: &Group) -> Result<PathBuf, InstallError> {
        let failed = |cause: String| InstallError::Conda { tool: self.tool, cause };
        let (prefix, downloads) = (scratch.dir().join("env"), scratch.dir().join("packages"));
        let packages: BTreeMap<_, _> = programs.iter().map(|&program| package(program)).collect();
        let command = self.command(packages.keys(), &prefix, &downloads);

        // The tools share no way to report progress, so the bar follows the growth of their download folder.
        let expected = packages.values().sum::<u64>() << 20;
        let task = format!("Installing {} from {CHANNEL} with {}", names(programs), self.tool);
        let bar = progress::start(&task, Some(expected));
        let run = Server::start(scratch, self.tool.to_owned(), command, scratch.dir().join("conda.log"))
            .map_err(|error| failed(error.to_string()))?;
        let status = loop {
            if let Some(status) = run.process.try_wait().map_err(|error| failed(error.to_string()))? {
                break status;
            }
            if !bar.is_hidden() {
                bar.set_position(size(&downloads).clamp(bar.position(), expected / 100 * 99));
            }
            std::thread::sleep(Duration::from_millis(200));
        };

        if !status.success() {
            return Err(failed(format!("{status}. The end of its output:\n{}", run.end_of_log())));
        }
        let bin = prefix.join("bin");
        match programs.iter().find(|program| !bin.join(program.name()).is_file()) {
            Some(program) => Err(failed(format!("its packages hold no {}", program.name()))),
            None => Ok(bin),
        }
    }

    /// The downloads go to the scratch folder too: they are several times the size of what is kept.
    fn command<'a>(&self, packages: impl Iterator<Item = &'a String>, prefix: &Path, downloads: &Path) -> Command {
        let mut command = Command::new(&self.path);
        if self.tool == "pixi" {
            command.env("PIXI_CACHE_DIR", downloads).args(["exec", "--channel", CHANNEL]);
            command.args(packages.flat_map(|package| ["--spec", package]));
            // pixi chooses the environment's place itself, and tells only the program that it runs there.
            command.args(["--", "/bin/sh", "-c", r#"ln -s "$CONDA_PREFIX" "$0""#]).arg(prefix);
        } else {
            command.env("CONDA_PKGS_DIRS", downloads).env("CONDA_REGISTER_ENVS", "false");
            command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", CHANNEL, "--prefix"]);
            command.arg(prefix).args(packages);
        }
        command
    }
}

/// The package that holds a program, and roughly how many MiB it takes with its dependencies, packed and unpacked.
fn package(program: Program) -> (String, u64) {
    let kubernetes = program.kubernetes().minor();
    match program {
        // The oldest version that the sandbox's flags are known to work with.
        Program::Etcd => ("etcd>=3.4.16".to_owned(), 80),
        Program::ApiServer(_) | Program::Controllers(_) => (format!("kubernetes-server={kubernetes}"), 600),
        Program::Kubectl => (format!("kubernetes-client={kubernetes}"), 150),
        Program::Prometheus => ("prometheus>=2.34".to_owned(), 200),
        Program::Kustomize => ("kustomize>=5".to_owned(), 30),
        // 3.17 is the first with `--take-ownership`.
        Program::Helm(version) => (format!("kubernetes-helm>=3.17,{}.*", version.major()), 100),
    }
}

fn size(folder: &Path) -> u64 {
    let of_entry = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size(&entry.path()),
        Ok(metadata) => metadata.len(),
        Err(_) => 0,
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(of_entry).sum()
}
