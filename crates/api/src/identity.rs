//! How the hub signs in to a member with no stored credential.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A member's API server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberServer {
    /// Its address.
    #[schemars(length(max = 2048), pattern(r"^https://[^@?#\s]+$"))]
    pub url: String,
    /// The base64 of its certificate authority in PEM, as in a kubeconfig's `certificate-authority-data`. If absent, the
    /// operator's system roots are trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 65536))]
    pub ca_bundle: Option<String>,
}

/// A ServiceAccount on the hub, and the service that exchanges its short-lived tokens for the member's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.aws), has(self.gcp), has(self.azure), has(self.oidc)].exists_one(given, given)",
    "message": "give one of aws, gcp, azure and oidc",
}]))]
pub struct Identity {
    /// The ServiceAccount, in this namespace. The chart's value `identities` must name it.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub service_account_name: String,
    /// For EKS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aws: Option<AwsIdentity>,
    /// For GKE.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gcp: Option<GcpIdentity>,
    /// For AKS with Microsoft Entra ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub azure: Option<AzureIdentity>,
    /// For a member that trusts the hub's issuer. The token's audience is `tranche:` and `server.url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc: Option<OidcIdentity>,
}

/// An IAM role that trusts the hub's issuer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsIdentity {
    /// The role.
    #[serde(rename = "roleARN")]
    #[schemars(length(max = 2048), pattern(r"^arn:[-a-z]+:iam::[0-9]+:role/\S+$"))]
    pub role_arn: String,
    /// The region whose token service is asked.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]+(-[a-z0-9]+)*$"))]
    pub region: String,
    /// The cluster's name in EKS.
    #[schemars(length(max = 100), pattern(r"^[0-9A-Za-z][-_.0-9A-Za-z]*$"))]
    pub cluster_name: String,
}

/// A workload identity provider that trusts the hub's issuer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcpIdentity {
    /// The provider: `projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME`.
    #[schemars(
        length(max = 512),
        pattern(
            r"^((https:)?//[-.a-z0-9]+/)?projects/[^/\s]+/locations/[^/\s]+/workloadIdentityPools/[^/\s]+/providers/[^/\s]+$"
        )
    )]
    pub workload_identity_provider: String,
    /// The email address of a Google service account to act as. If absent, the federated identity itself signs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[-_.a-z0-9]+@[-.a-z0-9]+$"))]
    pub service_account: Option<String>,
}

/// An application or a managed identity with a federated credential for the hub's issuer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct AzureIdentity {
    /// Its tenant.
    #[serde(rename = "tenantID")]
    #[schemars(length(max = 253), pattern(r"^[0-9A-Za-z][-.0-9A-Za-z]*$"))]
    pub tenant_id: String,
    /// Its client ID.
    #[serde(rename = "clientID")]
    #[schemars(length(max = 253), pattern(r"^[0-9A-Za-z][-.0-9A-Za-z]*$"))]
    pub client_id: String,
}

/// It has no settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct OidcIdentity {}

impl GcpIdentity {
    /// The provider's full name, however the user has written it.
    pub fn audience(&self) -> String {
        match self.workload_identity_provider.trim_start_matches("https:") {
            full if full.starts_with("//") => full.to_owned(),
            short => format!("//iam.googleapis.com/{short}"),
        }
    }
}

impl Identity {
    /// The audience of the hub's token, for the member at this address.
    pub fn audience(&self, server: &MemberServer) -> String {
        match self {
            Self { aws: Some(_), .. } => "sts.amazonaws.com".into(),
            Self { gcp: Some(gcp), .. } => gcp.audience(),
            Self { azure: Some(_), .. } => "api://AzureADTokenExchange".into(),
            _ => format!("tranche:{}", server.url),
        }
    }
}
