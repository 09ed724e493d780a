//! Chooses the credentials that a kubeconfig's user signs in with.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{Config, client::ConfigExt, config::AuthInfo};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

use super::{
    credentials::{Credential, Credentials},
    exec::Plugin,
    token_file::TokenFile,
};
use crate::{
    error::cause::root_cause,
    transport::{
        login::{basic, bearer, login_in},
        requests::Peer,
        tls,
    },
};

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
    Ok(Some(tls::identity(&certificate, &key)?))
}

/// The error names the kubeconfig's field, and repeats no value.
pub(crate) fn credentials(peer: Peer, config: &Config) -> Result<Box<dyn Credentials>, String> {
    let user = &config.auth_info;
    let fixed = |header| Box::new(Credential::header(header));
    Ok(if let Some(provider) = &user.auth_provider {
        // kube would panic on a token that no header can hold.
        for token in ["id-token", "access-token"].iter().filter_map(|key| provider.config.get(*key)) {
            bearer(token)?;
        }
        match config.auth_layer().map_err(|error| root_cause(&error))? {
            Some(layer) => Box::new(layer),
            None => fixed(None),
        }
    } else if let Some((name, password)) = user.username.as_ref().zip(user.password.as_ref()) {
        fixed(Some(basic(name, password.expose_secret())?))
    } else if let Some(token) = &user.token {
        fixed(Some(bearer(token.expose_secret())?))
    } else if let Some(path) = &user.token_file {
        Box::new(TokenFile::new(path.into())?)
    } else if let Some(exec) = &user.exec {
        Box::new(Arc::new(Plugin::new(peer, exec)?))
    } else {
        fixed(login_in(&config.cluster_url).map(|(name, password)| basic(&name, &password)).transpose()?)
    })
}
