//! Turns the kubeconfig of an EKS, GKE or AKS cluster, which runs the cloud's program, into an identity that needs no program.

use std::{collections::BTreeMap, str::FromStr};

use serde_json::Value;
use tranche_api::{AwsIdentity, AzureIdentity, GcpIdentity, Identity, MemberServer, names};

/// What a kubeconfig cannot say: the hub's ServiceAccount, and who that becomes in each cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct IdentityHints {
    /// The ServiceAccount, in the fleet's namespace.
    pub account: String,
    /// By the name of the field of `spec.identity`. A value here wins over the kubeconfig's.
    pub fields: BTreeMap<String, String>,
}

const FIELDS: [&str; 5] = ["roleARN", "workloadIdentityProvider", "serviceAccount", "tenantID", "clientID"];

/// It is written `ACCOUNT[,FIELD=VALUE]...`.
impl FromStr for IdentityHints {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = || format!("give a ServiceAccount's name, and then ,FIELD=VALUE for any of {}", FIELDS.join(", "));
        let mut parts = text.split(',').map(str::trim);
        let account = parts.next().filter(|name| names::is_valid(name)).ok_or_else(usage)?.to_owned();
        let field = |part: &str| {
            let (key, value) = part.split_once('=').filter(|(key, _)| FIELDS.contains(key)).ok_or_else(usage)?;
            Ok((key.to_owned(), value.to_owned()))
        };
        Ok(Self { account, fields: parts.map(field).collect::<Result<_, String>>()? })
    }
}

/// A kubeconfig's `exec`.
struct ExecCommand<'a> {
    name: &'a str,
    arguments: Vec<&'a str>,
    variables: &'a Value,
}

impl<'a> ExecCommand<'a> {
    fn new(exec: &'a Value) -> Self {
        let command = exec["command"].as_str().unwrap_or_default();
        Self {
            name: command.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe"),
            arguments: exec["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
            variables: &exec["env"],
        }
    }

    /// The value of the first of these flags that it has; or else of this variable.
    fn setting(&self, flags: &[&str], variable: &str) -> Option<&'a str> {
        let mut following = self.arguments.iter().skip(1).copied();
        let flag = self.arguments.iter().find_map(|word| match (word.split_once('='), following.next()) {
            (Some((flag, value)), _) => flags.contains(&flag).then_some(value),
            (None, next) => next.filter(|_| flags.contains(word)),
        });
        let mut variables = self.variables.as_array().into_iter().flatten();
        flag.or_else(|| variables.find(|it| it["name"] == variable)?["value"].as_str()).filter(|it| !it.is_empty())
    }

    /// Whether it is Argo CD's helper for this cloud.
    fn is_argo(&self, cloud: &str) -> bool {
        self.name == "argocd-k8s-auth" && self.arguments.first() == Some(&cloud)
    }
}

/// The server in a kubeconfig's `cluster`.
pub fn server(cluster: &Value) -> Result<MemberServer, String> {
    let is_set = |field: &&str| ![Value::Null, false.into(), "".into()].contains(&cluster[*field]);
    if let Some(field) = ["proxy-url", "tls-server-name", "insecure-skip-tls-verify"].into_iter().find(is_set) {
        return Err(format!("its kubeconfig has {field}, which a FleetCluster with an identity cannot have"));
    }
    let text = |field: &str| cluster[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let url = text("server").filter(|url| url.starts_with("https://")).ok_or("its server is no https:// address")?;
    Ok(MemberServer { url, ca_bundle: text("certificate-authority-data") })
}

/// The identity for a kubeconfig's `user`, at the server with this `url`. `None` if the user runs no cloud's program.
pub fn identity(user: &Value, url: &str, hints: &IdentityHints) -> Option<Result<Identity, String>> {
    let program = ExecCommand::new(&user["exec"]);
    let field = |name: &str, found: Option<&str>| {
        let value = hints.fields.get(name).map(String::as_str).or(found).map(str::to_owned);
        value.ok_or_else(|| {
            format!("its kubeconfig does not say the {name}. Give it after the account: {},{name}=VALUE", hints.account)
        })
    };
    let base = Identity { service_account_name: hints.account.clone(), ..Identity::default() };
    let aws = || {
        let cluster_name = program.setting(&["--cluster-name", "--cluster-id", "-i"], "");
        let region = eks_region(url).or(program.setting(&["--region"], "AWS_REGION"));
        let aws = AwsIdentity {
            role_arn: field("roleARN", program.setting(&["--role-arn", "--role", "-r"], "AWS_ROLE_ARN"))?,
            region: region
                .or(program.setting(&[], "AWS_DEFAULT_REGION"))
                .ok_or("its kubeconfig names no region")?
                .into(),
            cluster_name: cluster_name.ok_or("its kubeconfig has no --cluster-name")?.into(),
        };
        Ok(Identity { aws: Some(aws), ..base.clone() })
    };
    let gcp = || {
        let gcp = GcpIdentity {
            workload_identity_provider: field("workloadIdentityProvider", None)?,
            service_account: field("serviceAccount", None).ok(),
        };
        Ok(Identity { gcp: Some(gcp), ..base.clone() })
    };
    let azure = || {
        // With any other login, the client is Azure's own program for people, which can have no federated credential.
        let login = program.setting(&["--login", "-l"], "AAD_LOGIN_METHOD");
        let is_own = program.is_argo("azure") || matches!(login, Some("workloadidentity" | "spn" | "msi"));
        let azure = AzureIdentity {
            tenant_id: field("tenantID", program.setting(&["--tenant-id", "-t"], "AZURE_TENANT_ID"))?,
            client_id: field("clientID", program.setting(&["--client-id"], "AZURE_CLIENT_ID").filter(|_| is_own))?,
        };
        Ok(Identity { azure: Some(azure), ..base.clone() })
    };
    match program.name {
        _ if program.is_argo("aws") => Some(aws()),
        "aws" | "aws-iam-authenticator" => Some(aws()),
        _ if program.is_argo("gcp") || user["auth-provider"]["name"] == "gcp" => Some(gcp()),
        "gke-gcloud-auth-plugin" => Some(gcp()),
        _ if program.is_argo("azure") => Some(azure()),
        // Another program of that name is for any OIDC provider.
        "kubelogin" if program.setting(&["--server-id"], "").is_some() => Some(azure()),
        _ => None,
    }
}

/// The region in `https://ID.gr7.REGION.eks.amazonaws.com`.
fn eks_region(url: &str) -> Option<&str> {
    url.split_once(".eks.amazonaws.com")?.0.rsplit('.').next()
}

/// What the cloud, or the member, must be told to trust. `issuer` is that of the hub's ServiceAccount tokens.
pub fn trust(fleet: &str, server: &MemberServer, identity: &Identity, issuer: &str) -> String {
    let subject = format!("system:serviceaccount:{fleet}:{}", identity.service_account_name);
    let tokens = format!("the issuer {issuer}, the subject {subject} and the audience {}", identity.audience(server));
    match identity {
        Identity { aws: Some(AwsIdentity { role_arn, cluster_name, .. }), .. } => format!(
            "In IAM, add the issuer as an OIDC provider, and let {role_arn} allow sts:AssumeRoleWithWebIdentity for {tokens}. \
             In EKS, give that role an access entry on {cluster_name}."
        ),
        Identity { gcp: Some(GcpIdentity { service_account: Some(account), .. }), .. } => format!(
            "In Google Cloud, let the workload identity provider accept {tokens}, with google.subject=assertion.sub. Give that \
             subject roles/iam.workloadIdentityUser on {account}, and give {account} a role on the cluster."
        ),
        Identity { gcp: Some(_), .. } => format!(
            "In Google Cloud, let the workload identity provider accept {tokens}, with google.subject=assertion.sub. Give that \
             subject a role on the cluster."
        ),
        Identity { azure: Some(AzureIdentity { client_id, .. }), .. } => format!(
            "In Microsoft Entra ID, give {client_id} a federated credential with {tokens}. Give it a role on the cluster."
        ),
        _ => format!("In the member's --authentication-config, accept {tokens}. Bind that user to a ClusterRole."),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EKS: &str = "https://A1B2.gr7.eu-west-1.eks.amazonaws.com";

    fn converted(line: &str, env: Value, hints: &str) -> Option<Result<Value, String>> {
        let words: Vec<_> = line.split(' ').collect();
        let user = json!({"exec": {"command": words[0], "args": words[1..], "env": env}});
        identity(&user, EKS, &hints.parse().unwrap()).map(|found| found.map(|identity| json!(identity)))
    }

    #[test]
    fn each_clouds_program_becomes_an_identity() {
        let aws = json!({"aws": {"roleARN": "r", "region": "eu-west-1", "clusterName": "shop"}});
        let gcp = json!({"gcp": {"workloadIdentityProvider": "p"}});
        let azure = json!({"azure": {"tenantID": "t", "clientID": "c"}});
        let variables = json!([{"name": "AZURE_TENANT_ID", "value": "t"}, {"name": "AZURE_CLIENT_ID", "value": "c"}]);
        for (line, hints, wanted) in [
            ("aws --region eu-west-1 eks get-token --cluster-name shop --output json --role r", "a", &aws),
            ("/usr/local/bin/aws eks get-token --cluster-name=shop --role-arn=mine", "a,roleARN=r", &aws),
            ("aws-iam-authenticator token -i shop -r r", "a", &aws),
            ("argocd-k8s-auth aws --cluster-name shop --role-arn r", "a", &aws),
            (r"C:\sdk\gke-gcloud-auth-plugin.exe", "a,workloadIdentityProvider=p", &gcp),
            ("argocd-k8s-auth gcp", "a,workloadIdentityProvider=p", &gcp),
            (
                "kubelogin get-token --server-id s --client-id people --tenant-id t --login devicecode",
                "a,clientID=c",
                &azure,
            ),
            ("kubelogin get-token --server-id s --login workloadidentity", "a", &azure),
            ("argocd-k8s-auth azure", "a", &azure),
        ] {
            let mut wanted = wanted.clone();
            wanted["serviceAccountName"] = "a".into();
            assert_eq!(converted(line, variables.clone(), hints), Some(Ok(wanted)), "{line}");
        }
    }

    #[test]
    fn what_is_missing_is_named_and_other_programs_are_left_alone() {
        let fault = |line| converted(line, Value::Null, "a").unwrap().unwrap_err();
        assert!(fault("aws eks get-token --cluster-name shop").ends_with("a,roleARN=VALUE"));
        assert!(
            fault("kubelogin get-token --server-id s --client-id people --tenant-id t").ends_with("a,clientID=VALUE")
        );
        assert_eq!(converted("kubelogin get-token --oidc-issuer-url=https://dex", Value::Null, "a"), None);
        assert!(server(&json!({"server": EKS, "proxy-url": "http://proxy"})).unwrap_err().contains("proxy-url"));
        assert!("a,rolearn=r".parse::<IdentityHints>().unwrap_err().contains("roleARN"));
    }
}
