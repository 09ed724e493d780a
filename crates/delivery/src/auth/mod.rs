//! A kubeconfig's user, as the credential that each request carries, and its renewal.

mod exec;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri};
use kube::{
    Config,
    client::{ConfigExt, middleware::AuthLayer},
    config::AuthInfo,
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

pub(crate) use self::exec::ExecError;
use self::exec::Plugin;
use crate::{Peer, root_cause, transport};

/// As often as client-go reads one. A kubelet replaces a Pod's token minutes before it ends.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

/// What one request is signed with.
#[derive(Clone, Default)]
pub(crate) struct Credential {
    pub authorization: Option<HeaderValue>,
    /// A client certificate that an exec plugin has given.
    pub identity: Option<Arc<CertifiedKey>>,
}

impl Credential {
    fn header(authorization: Option<HeaderValue>) -> Self {
        Self { authorization, identity: None }
    }

    pub fn has_identity(&self, other: Option<&Arc<CertifiedKey>>) -> bool {
        self.identity.as_ref().map(|identity| &identity.cert) == other.map(|identity| &identity.cert)
    }
}

/// Where a credential comes from.
pub(crate) enum Credentials {
    Fixed(Option<HeaderValue>),
    File(Box<TokenFile>),
    Exec(Arc<Plugin>),
    /// An `auth-provider` in the kubeconfig of whoever runs tranche, which is left to kube.
    Provider(Box<AuthLayer>),
}

impl Credentials {
    /// The error names the kubeconfig's field, and repeats no value.
    pub fn new(peer: Peer, config: &Config) -> Result<Self, String> {
        let user = &config.auth_info;
        if let Some(provider) = &user.auth_provider {
            // kube would panic on a token that no header can hold.
            for token in ["id-token", "access-token"].iter().filter_map(|key| provider.config.get(*key)) {
                bearer(token)?;
            }
            let layer = config.auth_layer().map_err(|error| root_cause(&error))?;
            return Ok(layer.map_or(Self::Fixed(None), |layer| Self::Provider(Box::new(layer))));
        }
        Ok(if let Some((name, password)) = user.username.as_ref().zip(user.password.as_ref()) {
            Self::Fixed(Some(basic(name, password.expose_secret())?))
        } else if let Some(token) = &user.token {
            Self::Fixed(Some(bearer(token.expose_secret())?))
        } else if let Some(path) = &user.token_file {
            Self::File(Box::new(TokenFile::new(path.into())?))
        } else if let Some(exec) = &user.exec {
            Self::Exec(Arc::new(Plugin::new(peer, exec)?))
        } else {
            Self::Fixed(login_in(&config.cluster_url).map(|(name, password)| basic(&name, &password)).transpose()?)
        })
    }

    /// The credential to use now.
    pub async fn current(&self) -> Result<Credential, ExecError> {
        match self {
            Self::Fixed(header) => Ok(Credential::header(header.clone())),
            Self::File(file) => Ok(Credential::header(Some(file.current()))),
            Self::Exec(plugin) => plugin.credential().await,
            Self::Provider(_) => Ok(Credential::default()),
        }
    }

    /// Drops a credential that the server has refused, and returns whether another can be had.
    pub fn discard(&self, refused: &Credential) -> bool {
        let Self::Exec(plugin) = self else { return false };
        plugin.forget(refused);
        true
    }
}

pub(crate) struct TokenFile {
    path: PathBuf,
    last_read: Mutex<(Instant, HeaderValue)>,
}

impl TokenFile {
    fn new(path: PathBuf) -> Result<Self, String> {
        let last_read = Mutex::new((Instant::now(), Self::read(&path)?));
        Ok(Self { path, last_read })
    }

    fn read(path: &std::path::Path) -> Result<HeaderValue, String> {
        let token = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(bearer(token.trim())?)
    }

    /// The last token stays in use if the file can no longer be read.
    fn current(&self) -> HeaderValue {
        let mut last = self.last_read.lock();
        if last.0.elapsed() > TOKEN_FILE_LIFE {
            *last = (Instant::now(), Self::read(&self.path).unwrap_or_else(|_| last.1.clone()));
        }
        last.1.clone()
    }
}

/// The client certificate that the kubeconfig itself has.
pub(crate) fn client_certificate(user: &AuthInfo) -> Result<Option<Arc<CertifiedKey>>, String> {
    let load = |field: &str, data: Option<&str>, path: Option<&String>| match (data, path) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("its {field}-data is not base64"))
        }
        (None, Some(path)) => std::fs::read(path).map(Some).map_err(|error| format!("{path}: {error}")),
        (None, None) => Ok(None),
    };
    let certificate =
        load("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_ref())?;
    let Some(certificate) = certificate else { return Ok(None) };
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = load("client-key", key, user.client_key.as_ref())?.ok_or("it has a client certificate and no key")?;
    Ok(Some(transport::identity(&certificate, &key)?))
}

/// The user and the password in `scheme://user:password@host`.
pub(crate) fn login_in(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some([user, password].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned()).into())
}

pub(crate) fn basic(user: &str, password: &str) -> Result<HeaderValue, &'static str> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
        .ok_or("its username and password cannot be sent")
}

fn bearer(token: &str) -> Result<HeaderValue, &'static str> {
    sensitive(format!("Bearer {token}"))
        .ok_or("its token has a line break or a control character. Look for a newline at its end, and remove it")
}

fn sensitive(text: String) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(text).ok()?;
    header.set_sensitive(true);
    Some(header)
}
