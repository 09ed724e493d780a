//! GKE. Google's STS exchanges the hub's token for a federated one, which may in turn get a service account's.

use serde_json::{Value, json};
use tranche_api::GcpIdentity;

use super::services::{Issued, MemberGrant, TokenServices, access_token, until};

const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Without it GKE knows a service account only by a number, and a binding to its address does not apply.
const EMAIL: &str = "https://www.googleapis.com/auth/userinfo.email";
const TOKEN_PATH: &str = "/v1/token";

pub async fn exchange(services: &TokenServices, gcp: &GcpIdentity, token: &str) -> Result<Issued<MemberGrant>, String> {
    let given = services.endpoint("gcp").map(|url| url.trim_end_matches(TOKEN_PATH));
    let form = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("audience", &gcp.audience()),
        ("scope", CLOUD_PLATFORM),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", token),
    ];
    let url = [given.unwrap_or("https://sts.googleapis.com"), TOKEN_PATH].concat();
    let federated = services.post("Google's STS", &url, |request| request.form(&form), access_token).await?;
    let Some(account) = &gcp.service_account else {
        return Ok(Issued { value: MemberGrant::Bearer(federated.value), lifetime: federated.lifetime });
    };

    // What another cloud's STS has given must never go to the public one.
    let base = services.endpoint("gcp-iam").or(given).unwrap_or("https://iamcredentials.googleapis.com");
    let url = format!("{base}/v1/projects/-/serviceAccounts/{account}:generateAccessToken");
    let read = |body: &str| {
        let answer: Value = serde_json::from_str(body).ok()?;
        let lifetime = until(answer["expireTime"].as_str()?.parse().ok()?);
        Some(Issued { value: MemberGrant::Bearer(answer["accessToken"].as_str()?.into()), lifetime })
    };
    let scopes = json!({"scope": [CLOUD_PLATFORM, EMAIL]});
    services.post("Google's IAM", &url, |request| request.bearer_auth(federated.value).json(&scopes), read).await
}
