//! Running `tranche` and `kubectl`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The `tranche` binary, built now in the profile of this program so that it is never stale; or the one that
/// `TRANCHE_BINARY` names.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(given) = std::env::var_os("TRANCHE_BINARY") {
            return given.into();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["build", "--quiet", "--workspace", "--bin", "tranche"]);
        // Beside a test, the crates get the features that `cargo test` has built them with, and are not built again.
        cargo.arg(if cfg!(debug_assertions) { "--test=released_paths" } else { "--release" });
        // Build scripts that saw this test's own variables would run again.
        for (name, _) in std::env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        assert!(cargo.status().unwrap().success(), "the binary does not build");
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("tranche")
    });
    &BINARY
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// Runs a command to its end, with this standard input.
    pub fn from(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its output, given that it must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Checks that it failed with this status, saying these words.
    #[track_caller]
    pub fn fails(self, code: i32, words: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(words), "not {code} and {words:?}: {self:#?}");
    }
}

/// Runs `tranche` with no hub.
pub fn tranche(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    Ran::from(Command::new(binary()).args(arguments).env("KUBECONFIG", "/dev/null"), input.as_ref())
}
