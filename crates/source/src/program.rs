//! Running `helm` and `kustomize` on what others wrote: with none of our environment, no network, and limits on time, memory and
//! output.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};
use tranche_api::one_line;
use tranche_render::MAX_BYTES;

const MAX_MEMORY: u64 = 1 << 30;
const MAX_ERROR_BYTES: u64 = 64 << 10;
/// Nothing can listen on port 0, so each address that Go sends through a proxy fails. That is all but loopback.
const NO_PROXY: &str = "http://127.0.0.1:0";

/// The programs that render.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RenderPrograms {
    /// `helm`, version 3 or 4.
    pub helm: PathBuf,
    /// `kustomize`.
    pub kustomize: PathBuf,
    /// How long one run may take.
    pub timeout: Duration,
}

/// Those in `PATH`, with a minute for each run.
impl Default for RenderPrograms {
    fn default() -> Self {
        Self { helm: "helm".into(), kustomize: "kustomize".into(), timeout: Duration::from_secs(60) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// It has run to its end, and says this.
    #[error("{0}")]
    Refused(String),
    /// It could not be run, or has hit a limit.
    #[error("{0}")]
    Aborted(String),
}

pub fn scratch() -> Result<TempDir, String> {
    let made = tempfile::Builder::new().prefix("tranche-").tempdir();
    made.map_err(|error| {
        format!("cannot make a folder in {} (TMPDIR moves it): {}", std::env::temp_dir().display(), error.kind())
    })
}

/// Does work that would hold up an async worker.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

impl RenderPrograms {
    /// What a program prints, run in this folder. It is killed if the future is dropped.
    pub(crate) async fn run(
        &self,
        program: &Path,
        arguments: &[OsString],
        folder: &Path,
        input: &[u8],
    ) -> Result<Vec<u8>, RunError> {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let aborted = |what: &dyn std::fmt::Display| RunError::Aborted(format!("{name} {what}"));
        let path = locate(program).ok_or_else(|| aborted(&"is not installed. Put it in PATH"))?;
        let mut command = Command::new(path);
        command.args(arguments).current_dir(folder).env_clear().envs([("HOME", folder), ("TMPDIR", folder)]);
        command.envs([
            ("PATH", "/nonexistent"),
            ("KUBECONFIG", "/dev/null"),
            ("HTTP_PROXY", NO_PROXY),
            ("HTTPS_PROXY", NO_PROXY),
        ]);
        // Go collects garbage harder near this, before it meets the hard limit.
        command.env("GOMEMLIMIT", (MAX_MEMORY / 2).to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| aborted(&format_args!("cannot be run: {error}")))?;
        limit(&child, self.timeout).map_err(|error| aborted(&format_args!("cannot be limited: {error}")))?;

        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let write = async {
            if let Some(mut stdin) = stdin {
                // It may end without reading.
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let print = async {
            let printed = read(stdout, MAX_BYTES as u64 + 1).await?.0;
            let too_much = || io::Error::other(format!("prints more than {} MiB", MAX_BYTES >> 20));
            if printed.len() > MAX_BYTES { Err(too_much()) } else { Ok(printed) }
        };
        let complain = async {
            let (said, rest) = read(stderr, MAX_ERROR_BYTES).await?;
            if let Some(mut rest) = rest {
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
            }
            Ok(said)
        };
        let ended =
            tokio::time::timeout(self.timeout, async { tokio::try_join!(write, print, complain, child.wait()) }).await;
        let too_long = || aborted(&format_args!("did not finish in {} s", self.timeout.as_secs_f32()));
        let ((), printed, said, status) = ended.map_err(|_| too_long())?.map_err(|error| aborted(&error))?;
        let said = String::from_utf8_lossy(&said).replace(&*folder.to_string_lossy(), ".");
        match status.code() {
            Some(0) => Ok(printed),
            Some(1) => Err(RunError::Refused(complaint(&said))),
            _ if said.contains("memory") || said.contains("stack overflow") => {
                Err(aborted(&format_args!("needs more than {} MiB of memory", MAX_MEMORY >> 20)))
            }
            _ => Err(aborted(&format_args!("has crashed or been killed ({status})"))),
        }
    }
}

/// The child has neither our `PATH` nor our folder.
fn locate(program: &Path) -> Option<PathBuf> {
    let folders = match program.components().count() {
        1 => std::env::split_paths(&std::env::var_os("PATH")?).collect(),
        _ => vec![PathBuf::new()],
    };
    folders.iter().filter_map(|folder| std::path::absolute(folder.join(program)).ok()).find(|path| path.is_file())
}

async fn read<R: AsyncRead + Unpin>(mut from: Option<R>, max_bytes: u64) -> io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(from) = &mut from {
        from.take(max_bytes).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, from))
}

/// The limit on CPU time ends a program that outlives a killed operator. Helm reads its values before it renders, so it has these
/// limits by then.
#[cfg(target_os = "linux")]
fn limit(child: &Child, timeout: Duration) -> io::Result<()> {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let Some(id) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return Ok(()) };
    for (resource, most) in
        [(Resource::Data, MAX_MEMORY), (Resource::Cpu, 4 * timeout.as_secs() + 4), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).maximum.map_or(most, |ours| ours.min(most)));
        prlimit(Some(id), resource, Rlimit { current: most, maximum: most })?;
    }
    Ok(())
}

/// Only Linux lets one process set another's limits.
#[cfg(not(target_os = "linux"))]
fn limit(_: &Child, _: Duration) -> io::Result<()> {
    Ok(())
}

/// The error, without the warnings before it or the advice on flags after it.
fn complaint(said: &str) -> String {
    let error = said.split_once("Error: ").map_or(said, |(_, error)| error);
    one_line(error.split("Use --debug flag").next().unwrap_or_default(), 1000)
}
