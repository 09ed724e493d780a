//! EKS. STS exchanges the hub's token for a role's session. A cluster's token is a `GetCallerIdentity` URL that the session has
//! signed together with the cluster's name, so it is of no use at a cluster with another name.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign},
    sign::v4::SigningParams,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tower::BoxError;
use tranche_api::AwsIdentity;

use super::services::{Issued, MemberGrant, TokenServices, element, until};

/// EKS takes a token for 15 minutes after it was signed.
pub const TOKEN_USE: Duration = Duration::from_secs(10 * 60);

fn address(services: &TokenServices, region: &str) -> String {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    services.endpoint("aws").map_or_else(|| format!("https://sts.{region}.{domain}/"), |url| format!("{url}/"))
}

pub async fn assume_role(
    services: &TokenServices,
    AwsIdentity { role_arn, region, .. }: &AwsIdentity,
    fleet: &str,
    token: &str,
) -> Result<Issued<MemberGrant>, String> {
    // It shows in the member's audit log, and may have 64 characters.
    let session: String = format!("tranche-{fleet}").chars().take(64).collect();
    let form = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role_arn),
        ("RoleSessionName", &session),
        ("WebIdentityToken", token),
    ];
    let read = |body: &str| {
        let answer = roxmltree::Document::parse(body).ok()?;
        let [id, secret, token, expires] =
            ["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"].map(|name| element(&answer, name));
        let session = Credentials::new(id?, secret?, Some(token?.to_owned()), None, "tranche");
        Some(Issued { value: MemberGrant::AwsSession(session), lifetime: until(expires?.parse().ok()?) })
    };
    services.post("AWS STS", &address(services, region), |request| request.form(&form), read).await
}

pub fn eks_token(
    services: &TokenServices,
    aws: &AwsIdentity,
    session: &Credentials,
    now: SystemTime,
) -> Result<String, String> {
    let url = format!("{}?Action=GetCallerIdentity&Version=2011-06-15", address(services, &aws.region));
    let signed = presigned(&url, aws, session, now).map_err(|error| format!("cannot sign a token for EKS: {error}"))?;
    Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(signed)))
}

fn presigned(url: &str, aws: &AwsIdentity, session: &Credentials, now: SystemTime) -> Result<String, BoxError> {
    let mut settings = SigningSettings::default();
    // STS ignores this time, and older authenticators refuse a longer one.
    (settings.signature_location, settings.expires_in) =
        (SignatureLocation::QueryParams, Some(Duration::from_secs(60)));
    let identity = session.clone().into();
    let parameters = SigningParams::builder().identity(&identity).region(&aws.region).name("sts");
    let parameters = parameters.time(now).settings(settings).build()?.into();
    let headers = [("x-k8s-aws-id", &*aws.cluster_name)].into_iter();
    let (additions, _) =
        sign(SignableRequest::new("GET", url, headers, SignableBody::Bytes(&[]))?, &parameters)?.into_parts();
    let mut request = http::Request::get(url).body(())?;
    additions.apply_to_request_http1x(&mut request);
    Ok(request.uri().to_string())
}
