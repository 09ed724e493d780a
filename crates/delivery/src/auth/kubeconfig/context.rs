//! Reads a kubeconfig's context as kubectl does, where kube reads it otherwise.

use std::net::IpAddr;

use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use secrecy::ExposeSecret;

/// The configuration of this context, or of the current one. The kubeconfig is trusted: it may name files and programs.
pub fn context_config(mut kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, KubeconfigError> {
    kubeconfig.current_context = context.map(str::to_owned).or(kubeconfig.current_context);
    kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()).for_each(normalize_cluster);
    kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()).for_each(normalize_user);
    let own_proxy = own_proxy(&kubeconfig);
    let mut config = Config::try_from(kubeconfig)?;
    // NO_PROXY is only about the environment's proxy, and that one is never used for loopback.
    if let Some(url) = own_proxy {
        config.proxy_url = Some(url.parse().map_err(KubeconfigError::ParseProxyUrl)?);
    } else if config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn own_proxy(kubeconfig: &Kubeconfig) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|named| Some(&named.name) == kubeconfig.current_context.as_ref())?;
    let name = &context.context.as_ref()?.cluster;
    kubeconfig.clusters.iter().find(|named| named.name == *name)?.cluster.as_ref()?.proxy_url.clone()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// To Go, an empty string is no value.
fn drop_empty<const N: usize>(fields: [&mut Option<String>; N]) {
    for field in fields {
        field.take_if(|text| text.is_empty());
    }
}

/// Go's base64 passes over line breaks, which `base64` puts in unless it is told not to.
fn unwrapped(base64: &str) -> Option<String> {
    Some(base64.replace(['\r', '\n'], "")).filter(|data| !data.is_empty())
}

fn normalize_cluster(cluster: &mut Cluster) {
    drop_empty([&mut cluster.certificate_authority, &mut cluster.proxy_url, &mut cluster.tls_server_name]);
    cluster.certificate_authority_data = cluster.certificate_authority_data.as_deref().and_then(unwrapped);
}

fn normalize_user(user: &mut AuthInfo) {
    drop_empty([&mut user.username, &mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
    drop_empty([&mut user.impersonate, &mut user.impersonate_uid]);
    user.token.take_if(|token| token.expose_secret().is_empty());
    user.client_certificate_data = user.client_certificate_data.as_deref().and_then(unwrapped);
    user.client_key_data = user.client_key_data.as_ref().and_then(|key| unwrapped(key.expose_secret())).map(Into::into);
}
