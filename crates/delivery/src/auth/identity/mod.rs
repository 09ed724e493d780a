//! Signs in to members with no stored credential.
//!
//! Every credential begins as a short-lived token of a ServiceAccount on the hub, which a cloud's token service exchanges. No cloud's
//! SDK is used: they look for other credentials, such as the operator's own at a metadata address.

mod aws;
mod azure;
mod gcp;
mod renewal;
pub mod services;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::SystemTime,
};

use futures::{FutureExt, future::BoxFuture};
use http::HeaderValue;
use kube::Client;
use parking_lot::Mutex;
use tranche_api::{AwsIdentity, Identity, MemberServer};

use self::{
    renewal::Renewed,
    services::{Issued, MemberGrant, TokenEndpoint, TokenServices},
};
use super::credentials::{Credential, Credentials};
use crate::{error::cause::CredentialError, transport::login::bearer};

/// What clusters have in common when they can share a cloud's credential: the fleet, the identity without a cluster's name, and the
/// audience.
type SharedBy = (String, Identity, String);

/// The credentials of the members that have an `identity`.
pub struct Identities {
    services: Arc<TokenServices>,
    shared: Mutex<HashMap<SharedBy, Weak<Renewed<MemberGrant>>>>,
}

impl Identities {
    /// `hub` is asked for the ServiceAccounts' tokens. `endpoints` take the place of the clouds' public token services.
    pub fn new(hub: Client, endpoints: Vec<TokenEndpoint>) -> Self {
        Self { services: Arc::new(TokenServices::new(hub, endpoints)), shared: Mutex::default() }
    }

    pub(crate) fn credentials(&self, fleet: &str, server: &MemberServer, identity: &Identity) -> Box<dyn Credentials> {
        let mut common = identity.clone();
        common.aws.iter_mut().for_each(|aws| aws.cluster_name.clear());
        let key = (fleet.to_owned(), common, identity.audience(server));
        let mut shared = self.shared.lock();
        let grant = shared.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (services, wanted) = (self.services.clone(), Arc::new(key.clone()));
            let grant = Renewed::new(move || exchange(services.clone(), wanted.clone()).boxed());
            // Only when the map would grow, or a start would take quadratic time.
            if shared.len() == shared.capacity() {
                shared.retain(|_, grant| grant.strong_count() > 0);
            }
            shared.insert(key, Arc::downgrade(&grant));
            grant
        });
        let (services, aws) = (self.services.clone(), identity.aws.clone());
        Box::new(IdentityCredentials { services, grant, aws, last: Mutex::default() })
    }
}

async fn exchange(services: Arc<TokenServices>, wanted: Arc<SharedBy>) -> Result<Issued<MemberGrant>, String> {
    let (fleet, identity, audience) = &*wanted;
    let token = services.hub_token(fleet, &identity.service_account_name, audience).await?;
    match identity {
        Identity { aws: Some(aws), .. } => aws::assume_role(&services, aws, fleet, &token.value).await,
        Identity { gcp: Some(gcp), .. } => gcp::exchange(&services, gcp, &token.value).await,
        Identity { azure: Some(azure), .. } => azure::exchange(&services, azure, &token.value).await,
        _ => Ok(Issued { value: MemberGrant::Bearer(token.value), lifetime: token.lifetime }),
    }
}

/// One member's use of a shared grant.
struct IdentityCredentials {
    services: Arc<TokenServices>,
    grant: Arc<Renewed<MemberGrant>>,
    aws: Option<AwsIdentity>,
    /// The last header, with what it was made from and when. EKS asks STS about each token that it has not seen.
    last: Mutex<Option<(Arc<MemberGrant>, SystemTime, HeaderValue)>>,
}

impl IdentityCredentials {
    async fn header(&self) -> Result<HeaderValue, String> {
        let (grant, now) = (self.grant.current().await?, SystemTime::now());
        let mut last = self.last.lock();
        if let Some((from, made_at, header)) = &*last
            && Arc::ptr_eq(from, &grant)
            && now.duration_since(*made_at).is_ok_and(|age| age < aws::TOKEN_USE)
        {
            return Ok(header.clone());
        }
        let token = match (&*grant, &self.aws) {
            (MemberGrant::Bearer(token), _) => token.clone(),
            (MemberGrant::AwsSession(session), Some(aws)) => aws::eks_token(&self.services, aws, session, now)?,
            (MemberGrant::AwsSession(_), None) => String::new(),
        };
        let header = bearer(&token).or(Err("the token service has given a token that no header can hold"))?;
        Ok(last.insert((grant, now, header)).2.clone())
    }
}

impl Credentials for IdentityCredentials {
    fn current(&self) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        self.header()
            .map(|it| it.map(|header| Credential::header(Some(header))).map_err(CredentialError::TokenService))
            .boxed()
    }

    fn discard(&self, refused: &Credential) -> bool {
        let last = self.last.lock().clone();
        match last.filter(|(_, _, header)| Some(header) == refused.authorization.as_ref()) {
            Some((grant, ..)) => self.grant.doubt(&grant),
            None => true,
        }
    }
}
