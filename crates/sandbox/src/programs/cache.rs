//! The folder of installed programs. A program appears in it by a rename, so it is either whole or absent.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::program::Program;
use crate::{Error, error::cannot, group::Group};

const SCRATCH_PREFIX: &str = "installing-";

pub(super) struct ProgramCache {
    root: PathBuf,
}

impl ProgramCache {
    /// The XDG specification says to ignore a relative path.
    pub(super) fn of_user(xdg_cache_home: Option<PathBuf>, home: Option<PathBuf>) -> Option<Self> {
        let base =
            xdg_cache_home.into_iter().chain(home.map(|home| home.join(".cache"))).find(|it| it.is_absolute())?;
        Some(Self { root: base.join("tranche") })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Where a program is kept. Each version has a folder of its own.
    pub(super) fn folder(&self, program: Program) -> PathBuf {
        self.root.join(match program {
            Program::Helm(version) => format!("helm-{}", version.major()),
            _ => format!("kubernetes-{}", program.kubernetes().minor()),
        })
    }

    /// Waits for the sole right to install, which lasts until the file is closed or the process ends.
    pub(super) fn lock(&self) -> Result<File, Error> {
        let lock = || -> io::Result<File> {
            fs::create_dir_all(&self.root)?;
            let file = File::create(self.root.join("install.lock"))?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    eprintln!("Waiting for another installation into {}", self.root.display());
                    file.lock()?;
                }
            }
            Ok(file)
        };
        lock().map_err(cannot(format_args!("use {} as the cache (XDG_CACHE_HOME moves it)", self.root.display())))
    }

    /// A place to download to, on the cache's file system. Call it with the lock held.
    pub(super) fn scratch(&self) -> Result<Group, Error> {
        // A power cut leaves one behind, as it ends the watchdog too.
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Group::new(&self.root, SCRATCH_PREFIX)
    }

    /// Takes a program from `folder`. It is copied, because a conda tool may have put only a link there.
    pub(super) fn keep(&self, folder: &Path, program: Program, scratch: &Path) -> Result<(), Error> {
        let (copy, target) = (scratch.join("copy"), self.folder(program).join(program.name()));
        let keep = || {
            fs::create_dir_all(self.folder(program))?;
            fs::copy(folder.join(program.name()), &copy)?;
            fs::set_permissions(&copy, Permissions::from_mode(0o755))?;
            File::open(&copy)?.sync_all()?;
            fs::rename(&copy, &target)
        };
        keep().map_err(cannot(format_args!("write {}", target.display())))
    }
}
