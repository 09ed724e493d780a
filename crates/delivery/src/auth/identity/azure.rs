//! AKS. Microsoft Entra ID takes the hub's token as a client's federated credential.

use tranche_api::AzureIdentity;

use super::services::{Issued, MemberGrant, TokenServices, access_token};

/// Every AKS cluster is this one application.
const AKS_SCOPE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";

pub async fn exchange(
    services: &TokenServices,
    azure: &AzureIdentity,
    token: &str,
) -> Result<Issued<MemberGrant>, String> {
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", &azure.client_id),
        ("scope", AKS_SCOPE),
        ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
        ("client_assertion", token),
    ];
    let base = services.endpoint("azure").unwrap_or("https://login.microsoftonline.com");
    let url = format!("{base}/{}/oauth2/v2.0/token", azure.tenant_id);
    let issued = services.post("Microsoft Entra ID", &url, |request| request.form(&form), access_token).await?;
    Ok(Issued { value: MemberGrant::Bearer(issued.value), lifetime: issued.lifetime })
}
