//! From a request to its artifact, wherever that is.

use std::{path::Path, sync::Arc, time::Duration};

use reqwest::Url;
use serde_json::Value;
use tokio::sync::Semaphore;
use tranche_api::{FetchedSource, FluxKind, FluxSourceRef, SourceRef, one_line, some_names};
use tranche_render::{Artifact, ArtifactRequest, Location};

use crate::{
    AllowedSources, FetchError, RenderPrograms,
    archive::{self, Files, Unpacker},
    chart, cosign,
    credentials::{Data, SourceCredentials},
    http::{Http, MAX_DOWNLOAD, body, check_digest, sha256},
    manifests,
    program::blocking,
    registry::{OciManifest, OciRepository},
    repository::Repository,
};

/// The API group of Flux's sources.
pub const FLUX_GROUP: &str = "source.toolkit.fluxcd.io";
/// Its versions, in the order in which to try them. Before Flux 2.6, an OCIRepository has only the second.
pub const FLUX_VERSIONS: [&str; 2] = ["v1", "v1beta2"];
/// For a server that sends a byte now and then, and so is never silent.
const DEADLINE: Duration = Duration::from_secs(600);
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// `oras push` makes a layer of each file, and each is a call.
const MAX_LAYERS: usize = 1000;

/// The resource name of a kind of Flux source.
pub fn flux_plural(kind: FluxKind) -> String {
    format!("{kind}s").to_lowercase().replace("ys", "ies")
}

/// What a request refers to on the hub. Each is `None` if the request names none, or it is not there.
#[derive(Default)]
#[non_exhaustive]
pub struct Referenced {
    /// The data of the Secret with the credentials.
    pub credentials: Option<Data>,
    /// That of the Secret with the public keys.
    pub keys: Option<Data>,
    /// That of the ConfigMap with the chart.
    pub config_map: Option<Data>,
    /// The Flux source.
    pub flux: Option<Value>,
}

/// Fetches charts and artifacts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fetcher {
    /// Where from.
    pub allowed: AllowedSources,
    /// What packs a chart's folder, and builds a kustomization.
    pub programs: RenderPrograms,
}

/// One fetch. It gives `None` when it finds the digest that the caller has already.
struct Fetch<'a> {
    fetcher: &'a Fetcher,
    request: &'a ArtifactRequest,
    referenced: &'a Referenced,
    known: Option<&'a str>,
}

type Fetched = Result<Option<Artifact>, FetchError>;

impl Fetcher {
    /// What a request gives now. That is `last` itself if the digest has not changed, but a signature is checked each time.
    pub async fn fetch(
        &self,
        request: &ArtifactRequest,
        referenced: &Referenced,
        last: Option<&Arc<Artifact>>,
    ) -> Result<Arc<Artifact>, FetchError> {
        let fetch = Fetch { fetcher: self, request, referenced, known: last.map(|last| &*last.source.digest) };
        let too_slow = |_| Err(format!("it has taken more than {} minutes", DEADLINE.as_secs() / 60).into());
        let fetched = tokio::time::timeout(DEADLINE, Box::pin(fetch.run())).await.unwrap_or_else(too_slow);
        let artifact = fetched.and_then(|new| new.map(Arc::new).or(last.cloned()).ok_or("it has no digest".into()));
        artifact
            .map_err(|error| FetchError { message: one_line(&format!("{}: {error}", request.location), 900), ..error })
    }

    /// The chart in a local folder or archive.
    pub async fn local_chart(&self, path: &Path) -> Result<Artifact, String> {
        let packed = match path.is_dir() {
            true if !path.join("Chart.yaml").exists() => return Err("that folder has no Chart.yaml".into()),
            true => chart::package(&self.programs, path).await?,
            false => std::fs::read(path).map_err(|error| error.to_string())?,
        };
        let digest = sha256(&packed);
        chart::of_archive(packed, digest).await
    }
}

impl<'a> Fetch<'a> {
    async fn run(&self) -> Fetched {
        match &self.request.location {
            Location::Repository { url, name, version } if url.starts_with("oci://") => {
                let (url, name) = (url.trim_end_matches('/'), format!("/{name}"));
                let hint = if url.ends_with(&name) { ". The chart's name is added to its repository" } else { "" };
                let fetched = self.chart_in_registry(&format!("{url}{name}"), version).await;
                fetched.map_err(|error| FetchError { message: format!("{error}{hint}"), ..error })
            }
            Location::Repository { url, name, version } => self.chart_in_repository(url, name, version).await,
            Location::Oci { url, path } => self.manifests_in_registry(url, path).await,
            Location::ConfigMap(source) => self.chart_in_config_map(source).await,
            Location::Flux(source) => self.flux_artifact(source).await,
        }
    }

    fn is_known(&self, digest: &str) -> bool {
        self.known == Some(digest)
    }

    fn credentials(&self, server: &Url) -> Result<SourceCredentials, FetchError> {
        let Some(name) = &self.request.credentials else { return Ok(SourceCredentials::default()) };
        let secret = self.referenced.credentials.as_ref().ok_or_else(|| format!("Secret {name} is not found"))?;
        Ok(SourceCredentials::new(secret, server).map_err(|fault| format!("Secret {name} {fault}"))?)
    }

    async fn chart_in_repository(&self, url: &str, name: &str, version: &str) -> Fetched {
        if self.request.keys.is_some() {
            return Err("verify needs an oci:// repository".into());
        }
        let url = parse(url)?;
        self.fetcher.allowed.check(&url)?;
        let SourceCredentials { basic, authorities } = self.credentials(&url)?;
        let repository = Repository { http: Http::new(url, authorities, &self.fetcher.allowed)?, basic };
        let entry = repository.find(name, version).await?;
        if entry.digest().is_some_and(|digest| self.is_known(&digest)) {
            return Ok(None);
        }
        self.packaged(repository.archive(&entry).await?).await
    }

    async fn chart_in_config_map(&self, SourceRef { key, .. }: &SourceRef) -> Fetched {
        let data = self.referenced.config_map.as_ref().ok_or("the ConfigMap is not found")?;
        let packed = match key {
            _ if data.contains_key("Chart.yaml") => {
                return Err("it holds a chart's files. Give it the archive that helm package makes".into());
            }
            Some(key) => data.get(key).ok_or_else(|| format!("it has no key {key}"))?,
            None if data.len() > 1 => return Err(format!("name one of its keys: {}", some_names(data.keys())).into()),
            None => data.values().next().ok_or("it has no key")?,
        };
        self.packaged(packed.clone()).await
    }

    async fn packaged(&self, packed: Vec<u8>) -> Fetched {
        let digest = sha256(&packed);
        if self.is_known(&digest) { Ok(None) } else { open(chart::of_archive(packed, digest)).await.map(Some) }
    }

    /// A registry is reached without TLS only if `--allow-source` names it with `http://`.
    fn registry(&self, address: &str) -> Result<OciRepository<'a>, FetchError> {
        let (url, allowed) = (parse(address)?, &self.fetcher.allowed);
        let plain = parse(&address.replacen("oci", "http", 1))?;
        let home = match url.authority() {
            _ if allowed.lists(&plain) => plain,
            "docker.io" | "index.docker.io" => {
                allowed.check(&url).map(|()| parse("https://registry-1.docker.io"))??
            }
            host => allowed.check(&url).map(|()| parse(&format!("https://{host}")))??,
        };
        let SourceCredentials { basic, authorities } = self.credentials(&url)?;
        Ok(OciRepository::new(Http::new(home, authorities, allowed)?, url.path(), basic))
    }

    /// Whether the manifest was checked against keys.
    async fn verify(&self, registry: &mut OciRepository<'_>, manifest: &OciManifest) -> Result<bool, FetchError> {
        let Some(name) = &self.request.keys else { return Ok(false) };
        let missing =
            || FetchError { unverified: Some(manifest.digest.clone()), ..format!("Secret {name} is not found").into() };
        let keys = self.referenced.keys.as_ref().ok_or_else(missing)?;
        cosign::verify(registry, &manifest.digest, (name, keys)).await.map(|()| true)
    }

    async fn chart_in_registry(&self, address: &str, version: &str) -> Fetched {
        let mut registry = self.registry(address)?;
        let manifest = registry.chart(version).await?;
        let verified = self.verify(&mut registry, &manifest).await?;
        if self.is_known(&manifest.digest) {
            return Ok(None);
        }
        let layer = manifest.layers.iter().find(|layer| CHART_LAYERS.contains(&&*layer.media_type));
        let packed = registry.blob(layer.ok_or("it is not a Helm chart")?, MAX_DOWNLOAD).await?;
        let mut artifact = open(chart::of_archive(packed, manifest.digest)).await?;
        artifact.source.verified = verified;
        Ok(Some(artifact))
    }

    async fn manifests_in_registry(&self, url: &str, path: &str) -> Fetched {
        let (tagged, digest) = url.split_once('@').map_or((url, None), |(tagged, digest)| (tagged, Some(digest)));
        let (address, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, ""));
        let reference = digest.unwrap_or(if tag.is_empty() { "latest" } else { tag });
        let mut registry = self.registry(address)?;
        let manifest = registry.required(reference).await?;
        let name = address.rsplit('/').next().unwrap_or_default();
        let mut source = FetchedSource::new(name, if tag.is_empty() { reference } else { tag }, &manifest.digest);
        source.verified = self.verify(&mut registry, &manifest).await?;
        if self.is_known(&manifest.digest) {
            return Ok(None);
        }
        let files = layers(&mut registry, &manifest).await?;
        open(manifests::within(&self.fetcher.programs, files, folder(path)?, source)).await.map(Some)
    }

    async fn flux_artifact(&self, FluxSourceRef { name, path, .. }: &FluxSourceRef) -> Fetched {
        let status = &self.referenced.flux.as_ref().ok_or("it is not found in the policy's namespace")?["status"];
        let [url, digest, revision] =
            ["url", "digest", "revision"].map(|field| status["artifact"][field].as_str().unwrap_or_default());
        if url.is_empty() {
            let ready = status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == "Ready");
            let cause =
                ready.and_then(|ready| ready["message"].as_str()).map(|it| format!(": {it}")).unwrap_or_default();
            return Err(format!("it has no artifact yet{cause}").into());
        }
        if self.is_known(digest) {
            return Ok(None);
        }
        let http = Http::new(parse(url)?, Vec::new(), &self.fetcher.allowed)?;
        let packed = body(http.get(&http.home, "*/*", None).await?, MAX_DOWNLOAD).await?;
        check_digest(&packed, digest)?;
        let (programs, path) = (&self.fetcher.programs, folder(path.as_deref().unwrap_or_default())?);
        let artifact = async {
            if self.request.is_chart && url.ends_with(".tgz") && path.is_empty() {
                return chart::of_archive(packed, digest.to_owned()).await;
            }
            let files = blocking(move || Unpacker::default().unpack(&packed)).await?;
            match self.request.is_chart {
                true => chart::within(programs, files, path, digest.to_owned()).await,
                false => manifests::within(programs, files, path, FetchedSource::new(name, revision, digest)).await,
            }
        };
        open(artifact).await.map(Some)
    }
}

/// Unpacks or builds what has been downloaded. A restart fetches every source at once, and each may take a GiB here.
async fn open<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, FetchError> {
    static SLOTS: Semaphore = Semaphore::const_new(4);
    let _slot = SLOTS.acquire().await;
    work.await.map_err(|cause| FetchError { is_of_content: true, ..cause.into() })
}

/// The files of an artifact. `oras push` gives a file a layer with its name, and marks a folder's archive. Flux's has no name.
async fn layers(registry: &mut OciRepository<'_>, manifest: &OciManifest) -> Result<Files, FetchError> {
    if manifest.layers.len() > MAX_LAYERS {
        return Err(format!("it has more than {MAX_LAYERS} layers. Push a folder, and not each file").into());
    }
    let (mut files, mut unpacker) = (Files::new(), Unpacker::default());
    for layer in &manifest.layers {
        let bytes = registry.blob(layer, MAX_DOWNLOAD).await?;
        let is_archive = |title: &&String| {
            layer.annotations.contains_key("io.deis.oras.content.unpack")
                || [".tgz", ".tar.gz", ".tar"].iter().any(|end| title.ends_with(end))
        };
        match layer.annotations.get("org.opencontainers.image.title").filter(|title| !is_archive(title)) {
            Some(title) => {
                unpacker.count(bytes.len() as u64)?;
                files.insert(archive::inside("", title)?, bytes);
            }
            None => {
                let (unpacked, rest) = open(blocking(move || Ok((unpacker.unpack(&bytes)?, unpacker)))).await?;
                files.extend(unpacked);
                unpacker = rest;
            }
        }
    }
    Ok(files)
}

fn parse(url: &str) -> Result<Url, FetchError> {
    Ok(Url::parse(url)
        .ok()
        .filter(Url::has_host)
        .ok_or("its address is not valid. It must begin with https:// or oci://, and a host")?)
}

/// A path as users write it, such as `./apps/` or `/apps`.
fn folder(path: &str) -> Result<String, String> {
    archive::inside("", path.trim_start_matches('/'))
}
