//! The environment variables that a member's kubeconfig may give an allowed program.

use std::collections::HashMap;

use super::error::KubeconfigError;

/// These say who signs in, and how. Others, such as `PATH`, `LD_PRELOAD` or `AWS_CONFIG_FILE`, would make the program run
/// some other program, or read the operator's files.
const ALLOWED: [&str; 21] = [
    "AAD_ENVIRONMENT_NAME",
    "AAD_LOGIN_METHOD",
    "AAD_SERVER_APPLICATION_ID",
    "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD",
    "AAD_SERVICE_PRINCIPAL_CLIENT_ID",
    "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET",
    "AAD_USER_PRINCIPAL_NAME",
    "AAD_USER_PRINCIPAL_PASSWORD",
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_STS_REGIONAL_ENDPOINTS",
    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_PASSWORD",
    "AZURE_TENANT_ID",
    "AZURE_USERNAME",
];
/// The program sends the operator's federated token to its authority, so that must be one of Microsoft's.
const AZURE_AUTHORITIES: [&str; 4] = [
    "https://login.microsoftonline.com",
    "https://login.microsoftonline.us",
    "https://login.chinacloudapi.cn",
    "https://login.partner.microsoftonline.cn",
];

/// Each variable is a map with a `name` and a `value`.
pub(super) fn trusted(given: Vec<HashMap<String, String>>) -> Result<Vec<HashMap<String, String>>, KubeconfigError> {
    let mut trusted = Vec::new();
    for variable in given {
        let [name, value] = ["name", "value"].map(|key| variable.get(key).map_or("", String::as_str));
        match name {
            // In Argo CD's Secrets this is a path in Argo CD's Pod. The program inherits the operator's own.
            "" | "AZURE_FEDERATED_TOKEN_FILE" => {}
            "AZURE_AUTHORITY_HOST" if AZURE_AUTHORITIES.contains(&value.trim_end_matches('/')) => {
                trusted.push(variable)
            }
            _ if ALLOWED.contains(&name) => trusted.push(variable),
            _ => return Err(KubeconfigError::ExecVariable(name.to_owned())),
        }
    }
    Ok(trusted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(name: &str, value: &str) -> Result<usize, KubeconfigError> {
        trusted(vec![[("name".into(), name.into()), ("value".into(), value.into())].into()]).map(|kept| kept.len())
    }

    #[test]
    fn azures_variables_can_neither_choose_a_file_nor_send_it_elsewhere() {
        assert_eq!(kept("AZURE_FEDERATED_TOKEN_FILE", "/any/file"), Ok(0));
        assert_eq!(kept("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com/"), Ok(1));
        assert!(kept("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com.example.com/").is_err());
        assert!(kept("AZURE_CLIENT_CERTIFICATE_PATH", "/any/file").is_err());
    }
}
