//! Fetching programs from the official releases of Kubernetes, etcd, Prometheus, Helm and kustomize, and checking them against
//! published checksums.

use std::{
    env::consts::{ARCH, OS},
    fmt::Display,
    fs::File,
    io,
    path::Path,
    time::Duration,
};

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use ureq::{
    Agent,
    tls::{RootCerts, TlsConfig},
};

use super::{program::Program, progress};
use crate::InstallError;

const ETCD: &str = "v3.6.4";
const PROMETHEUS: &str = "2.34.0";
const KUSTOMIZE: &str = "v5.8.1";
/// For silence, not for a whole download: a slow link may take as long as it needs.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Releases {
    pub(super) kubernetes: String,
    pub(super) etcd: String,
    pub(super) prometheus: String,
    pub(super) helm: String,
    pub(super) kustomize: String,
    pub(super) os: &'static str,
    pub(super) arch: &'static str,
    pub(super) proxy: Option<ureq::Proxy>,
}

impl Releases {
    pub(super) fn official() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".to_owned(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".to_owned(),
            prometheus: "https://github.com/prometheus/prometheus/releases/download".to_owned(),
            helm: "https://get.helm.sh".to_owned(),
            kustomize: "https://github.com/kubernetes-sigs/kustomize/releases/download".to_owned(),
            os: OS,
            arch: ARCH,
            proxy: ureq::Proxy::try_from_env(),
        }
    }

    /// Puts each program into `folder`, under its name.
    pub(super) fn fetch(&self, programs: &[Program], folder: &Path) -> Result<(), InstallError> {
        let (arch, agent) = (self.go_arch()?, self.agent());
        for &program in programs {
            let (name, target) = (program.name(), folder.join(program.name()));
            // The release's address, the archive's stem, the folder inside it, and the file of checksums.
            let packed = match program {
                Program::Etcd => {
                    let stem = format!("etcd-{ETCD}-linux-{arch}");
                    Some((format!("{}/{ETCD}", self.etcd), stem.clone(), stem, "SHA256SUMS".to_owned()))
                }
                Program::Prometheus => {
                    let stem = format!("prometheus-{PROMETHEUS}.linux-{arch}");
                    Some((
                        format!("{}/v{PROMETHEUS}", self.prometheus),
                        stem.clone(),
                        stem,
                        "sha256sums.txt".to_owned(),
                    ))
                }
                Program::Helm(version) => {
                    let stem = format!("helm-{}-linux-{arch}", version.release());
                    Some((self.helm.clone(), stem.clone(), format!("linux-{arch}"), format!("{stem}.tar.gz.sha256")))
                }
                Program::Kustomize => {
                    let (release, stem) = (
                        format!("{}/kustomize%2F{KUSTOMIZE}", self.kustomize),
                        format!("kustomize_{KUSTOMIZE}_linux_{arch}"),
                    );
                    Some((release, stem, String::new(), "checksums.txt".to_owned()))
                }
                _ => None,
            };
            if let Some((release, stem, inside, checksums)) = packed {
                let (url, archive) = (format!("{release}/{stem}.tar.gz"), folder.join(format!("{stem}.tar.gz")));
                download(&agent, &url, &format!("{release}/{checksums}"), &archive)?;
                extract(&archive, &Path::new(&inside).join(name), &target).map_err(failed(&url))?;
            } else {
                let url = format!("{}/{}/bin/linux/{arch}/{name}", self.kubernetes, program.kubernetes().release());
                download(&agent, &url, &format!("{url}.sha256"), &target)?;
            }
        }
        Ok(())
    }

    fn go_arch(&self) -> Result<&'static str, InstallError> {
        match (self.os, self.arch) {
            ("linux", "x86_64") => Ok("amd64"),
            ("linux", "aarch64") => Ok("arm64"),
            ("linux", "powerpc64") if cfg!(target_endian = "little") => Ok("ppc64le"),
            ("linux", "s390x") => Ok("s390x"),
            (os, arch) => Err(InstallError::Platform(format!("{os} on {arch}"))),
        }
    }

    fn agent(&self) -> Agent {
        crate::tls::choose_provider();
        Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .proxy(self.proxy.clone())
            .timeout_connect(Some(TIMEOUT))
            .timeout_per_read(Some(TIMEOUT))
            .build()
            .into()
    }
}

fn download(agent: &Agent, url: &str, checksums_url: &str, target: &Path) -> Result<(), InstallError> {
    let file = url.rsplit('/').next().unwrap_or(url);
    let checksums = agent.get(checksums_url).call().and_then(|mut answer| answer.body_mut().read_to_string());
    let published = checksum_of(file, &checksums.map_err(failed(checksums_url))?)
        .ok_or_else(|| failed(checksums_url)(format!("it holds no checksum for {file}")))?;

    let body = agent.get(url).call().map_err(failed(url))?.into_body();
    let bar = progress::start(&format!("Downloading {url}"), body.content_length());
    let actual = save(bar.wrap_read(body.into_reader()), target).map_err(failed(url))?;
    if actual == published { Ok(()) } else { Err(InstallError::Checksum { url: url.to_owned(), published, actual }) }
}

/// Kubernetes and Helm publish a bare checksum for each file, and the others one list in the format of `sha256sum`.
fn checksum_of(file: &str, checksums: &str) -> Option<String> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next().filter(|word| hex::decode(word).is_ok_and(|bytes| bytes.len() == 32))?;
        let is_ours = words.next().is_none_or(|name| name.trim_start_matches(['*', '.', '/']) == file);
        is_ours.then(|| checksum.to_ascii_lowercase())
    })
}

/// Returns the checksum of what reached the disk.
fn save(mut body: impl io::Read, target: &Path) -> io::Result<String> {
    io::copy(&mut body, &mut File::create(target)?)?;
    let mut hash = Sha256::new();
    io::copy(&mut File::open(target)?, &mut hash)?;
    Ok(hex::encode(hash.finalize()))
}

/// Copies out one file. No path in the archive decides where anything is written.
fn extract(archive: &Path, wanted: &Path, target: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with(wanted) {
            return io::copy(&mut entry, &mut File::create(target)?).map(drop);
        }
    }
    Err(io::Error::other(format!("the archive holds no {}", wanted.display())))
}

fn failed<E: Display>(url: &str) -> impl FnOnce(E) -> InstallError {
    move |cause| InstallError::Download { url: url.to_owned(), cause: cause.to_string() }
}
