//! Argo CD's cluster Secrets.

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::{ClusterAccess, ClusterEntry, messages};

/// Selects them.
pub const SELECTOR: &str = "argocd.argoproj.io/secret-type=cluster";

/// The cluster that a Secret describes.
pub fn entry(secret: &Secret) -> ClusterEntry {
    let text = |key: &str| {
        let value = secret.data.as_ref()?.get(key)?;
        std::str::from_utf8(&value.0).ok().map(str::trim).filter(|text| !text.is_empty())
    };
    let origin = secret.metadata.name.clone().unwrap_or_default();
    let access = match kubeconfig(text("server"), text("config")) {
        Ok(kubeconfig) => ClusterAccess::Kubeconfig(kubeconfig.to_string().into_bytes()),
        Err(why) => ClusterAccess::Unusable(why.into()),
    };
    let labels = secret.metadata.labels.clone().unwrap_or_default();
    ClusterEntry { name: text("name").unwrap_or(&origin).to_owned(), origin, labels, access }
}

fn kubeconfig(server: Option<&str>, config: Option<&str>) -> Result<Value, &'static str> {
    let server = server.ok_or(messages::NO_SERVER)?.trim_end_matches('/');
    if server == "https://kubernetes.default.svc" {
        return Err(messages::IN_CLUSTER);
    }
    let config: Value = serde_json::from_str(config.unwrap_or("{}")).map_err(|_| messages::CONFIG_NOT_JSON)?;
    let tls = &config["tlsClientConfig"];
    let cluster = json!({
        "server": server,
        "certificate-authority-data": tls["caData"],
        "insecure-skip-tls-verify": tls["insecure"],
        "tls-server-name": tls["serverName"],
        "proxy-url": config["proxyUrl"],
    });
    let mut user = json!({"client-certificate-data": tls["certData"], "client-key-data": tls["keyData"]});
    match exec(&config) {
        Some(exec) => user["exec"] = exec,
        None => {
            for (ours, theirs) in [("token", "bearerToken"), ("username", "username"), ("password", "password")] {
                user[ours] = config[theirs].clone();
            }
        }
    }
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "member", "cluster": given(cluster)}],
        "users": [{"name": "member", "user": given(user)}],
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
        "current-context": "member",
    }))
}

/// The program that gives a token. For EKS, Argo CD runs a helper of its own, which does what the AWS CLI does.
fn exec(config: &Value) -> Option<Value> {
    let (aws, provider) = (&config["awsAuthConfig"], &config["execProviderConfig"]);
    if aws.is_object() {
        let flags = [("--cluster-name", "clusterName"), ("--role-arn", "roleARN"), ("--profile", "profile")];
        let flags =
            flags.into_iter().filter_map(|(flag, key)| Some([flag, aws[key].as_str().filter(|it| !it.is_empty())?]));
        let args: Vec<_> = ["eks", "get-token"].into_iter().chain(flags.flatten()).collect();
        return Some(json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": args}));
    }
    let variables = provider["env"].as_object().into_iter().flatten();
    let env: Vec<_> = variables.map(|(name, value)| json!({"name": name, "value": value})).collect();
    provider.is_object().then(|| {
        given(json!({
            "apiVersion": provider["apiVersion"],
            "command": provider["command"],
            "args": provider["args"],
            "env": env,
            "provideClusterInfo": provider["provideClusterInfo"],
        }))
    })
}

/// The fields that have a value.
fn given(mut fields: Value) -> Value {
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null() && value != ""));
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(config: Value) -> Value {
        kubeconfig(Some("https://edge"), Some(&config.to_string())).unwrap()["users"][0]["user"].take()
    }

    #[test]
    fn each_way_of_signing_in_carries_over() {
        assert_eq!(user(json!({"bearerToken": "t", "username": ""})), json!({"token": "t"}));
        let certificate = user(json!({"tlsClientConfig": {"certData": "Yw==", "keyData": "aw=="}}));
        assert_eq!(certificate, json!({"client-certificate-data": "Yw==", "client-key-data": "aw=="}));
        let eks = user(json!({"awsAuthConfig": {"clusterName": "prod", "roleARN": "r", "profile": ""}}));
        assert_eq!(eks["exec"]["args"], json!(["eks", "get-token", "--cluster-name", "prod", "--role-arn", "r"]));
        let plugin =
            user(json!({"execProviderConfig": {"command": "kubelogin", "env": {"A": "b"}}, "bearerToken": "t"}));
        assert_eq!(plugin, json!({"exec": {"command": "kubelogin", "env": [{"name": "A", "value": "b"}]}}));
    }

    #[test]
    fn what_cannot_be_reached_says_why() {
        assert_eq!(kubeconfig(None, None), Err("it has no key server"));
        assert_eq!(kubeconfig(Some("https://edge"), Some("{hunter2")), Err("its key config is not JSON"));
        assert!(kubeconfig(Some("https://kubernetes.default.svc/"), None).unwrap_err().contains("tranche join"));
    }
}
