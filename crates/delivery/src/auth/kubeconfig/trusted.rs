//! Reading a kubeconfig that anyone who can write a Secret may have supplied.
//!
//! The client would run its `exec` and read its file paths as the operator, so fields are let through by name.

use kube::{
    Config,
    config::{
        AuthInfo, Cluster, Context, ExecConfig, ExecInteractiveMode, Kubeconfig, NamedAuthInfo, NamedCluster,
        NamedContext,
    },
};

use super::{context::context_config, error::KubeconfigError, variables};

/// The configuration of the kubeconfig's current context. `allowed` lists the programs that its `exec` may run.
pub fn trusted_config(kubeconfig: &[u8], allowed: &[String]) -> Result<Config, KubeconfigError> {
    // This follows a byte order mark, as kubectl does: PowerShell redirects to a file in UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(kubeconfig);
    let given = Kubeconfig::from_yaml(&text).map_err(|_| KubeconfigError::Unparsable)?;
    let context = match (given.current_context.as_deref().filter(|name| !name.is_empty()), &given.contexts[..]) {
        (Some(name), contexts) => contexts.iter().find(|context| context.name == name),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let context = context.and_then(|named| named.context.as_ref()).ok_or(KubeconfigError::Lacks("current context"))?;
    let cluster =
        given.clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
    let cluster = cluster.ok_or(KubeconfigError::Lacks("cluster for its current context"))?;
    let user = given.auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());
    let user = user.ok_or(KubeconfigError::Lacks("user for its current context"))?.auth_info.unwrap_or_default();

    let name = || "member".to_owned();
    let context = Context { cluster: name(), user: Some(name()), ..Context::default() };
    let trusted = Kubeconfig {
        clusters: vec![NamedCluster { name: name(), cluster: Some(trusted_cluster(cluster)?), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo {
            name: name(),
            auth_info: Some(trusted_user(user, allowed)?),
            ..Default::default()
        }],
        contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
        current_context: Some(name()),
        ..Kubeconfig::default()
    };
    let config = context_config(trusted, None).map_err(|_| KubeconfigError::Malformed)?;
    if config.cluster_url.scheme().is_none() {
        return Err(KubeconfigError::Lacks("server that begins with https://"));
    }
    Ok(config)
}

fn no_path(field: &'static str, path: Option<String>) -> Result<(), KubeconfigError> {
    if path.is_some_and(|path| !path.is_empty()) { Err(KubeconfigError::FilePath(field)) } else { Ok(()) }
}

fn trusted_cluster(cluster: Cluster) -> Result<Cluster, KubeconfigError> {
    no_path("certificate-authority", cluster.certificate_authority)?;
    Ok(Cluster {
        server: Some(cluster.server.ok_or(KubeconfigError::Lacks("server"))?),
        certificate_authority_data: cluster.certificate_authority_data,
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
        proxy_url: cluster.proxy_url,
        tls_server_name: cluster.tls_server_name,
        // They are only data, for an exec plugin that asks for `provideClusterInfo`.
        extensions: cluster.extensions,
        ..Cluster::default()
    })
}

fn trusted_user(user: AuthInfo, allowed: &[String]) -> Result<AuthInfo, KubeconfigError> {
    no_path("tokenFile", user.token_file)?;
    no_path("client-certificate", user.client_certificate)?;
    no_path("client-key", user.client_key)?;
    if user.auth_provider.is_some() {
        return Err(KubeconfigError::AuthProvider);
    }
    Ok(AuthInfo {
        username: user.username,
        password: user.password,
        token: user.token,
        client_certificate_data: user.client_certificate_data,
        client_key_data: user.client_key_data,
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        exec: user.exec.map(|exec| trusted_exec(exec, allowed)).transpose()?,
        ..AuthInfo::default()
    })
}

fn trusted_exec(exec: ExecConfig, allowed: &[String]) -> Result<ExecConfig, KubeconfigError> {
    let command = exec.command.ok_or(KubeconfigError::Lacks("command for its exec"))?;
    if !allowed.contains(&command) {
        return Err(KubeconfigError::Exec(command));
    }
    Ok(ExecConfig {
        api_version: exec.api_version,
        command: Some(command),
        args: exec.args,
        env: exec.env.map(variables::trusted).transpose()?,
        interactive_mode: Some(ExecInteractiveMode::Never),
        provide_cluster_info: exec.provide_cluster_info,
        ..ExecConfig::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cluster: &str, user: &str) -> Result<Config, KubeconfigError> {
        let text = format!(
            "contexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1/proxy/edge', {cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}, {{name: unused, user: {{tokenFile: /token}}}}]"
        );
        trusted_config(text.as_bytes(), &["aws".into()])
    }

    #[test]
    fn inline_credentials_and_a_server_with_a_path_are_taken() {
        let config = read("", "token: abc").unwrap();
        assert_eq!(config.cluster_url.path(), "/proxy/edge");
        assert!(config.auth_info.token.is_some());
    }

    #[test]
    fn nothing_may_read_a_file() {
        for field in ["tokenFile", "client-certificate", "client-key"] {
            assert_eq!(read("", &format!("{field}: /file")).unwrap_err(), KubeconfigError::FilePath(field));
        }
        let authority = read("certificate-authority: /file", "token: abc").unwrap_err();
        assert_eq!(authority, KubeconfigError::FilePath("certificate-authority"));
        assert_eq!(read("", "auth-provider: {name: gcp}").unwrap_err(), KubeconfigError::AuthProvider);
    }

    #[test]
    fn only_an_allowed_program_runs_and_only_with_harmless_variables() {
        assert!(read("", "exec: {command: aws, env: [{name: AWS_PROFILE, value: prod}]}").is_ok());
        assert_eq!(read("", "exec: {command: ./aws}").unwrap_err(), KubeconfigError::Exec("./aws".into()));
        let path = read("", "exec: {command: aws, env: [{name: PATH, value: /elsewhere}]}").unwrap_err();
        assert_eq!(path, KubeconfigError::ExecVariable("PATH".into()));
    }

    #[test]
    fn other_text_is_no_kubeconfig() {
        assert_eq!(trusted_config(b"token: [hunter2", &[]).unwrap_err(), KubeconfigError::Unparsable);
        assert_eq!(trusted_config(b"", &[]).unwrap_err(), KubeconfigError::Lacks("current context"));
    }
}
