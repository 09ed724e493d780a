//! Helm's record of a release, which it keeps in Secrets.

use http::Method;
use tranche_api::Failure;

use crate::{
    Session,
    error::refusal::Subject,
    rest::{
        request::Reply,
        resource::{Resource, escape},
    },
};

impl Session {
    /// Deletes every version of the record, and none of the release's objects. `helm uninstall` then finds nothing to delete.
    pub async fn delete_helm_record(&self, namespace: &str, release: &str) -> Result<(), Failure> {
        let secrets = Resource::core("Secret", "secrets").list(Some(namespace));
        let (labels, kind) = (escape(&format!("owner=helm,name={release}")), escape("type=helm.sh/release.v1"));
        let path = format!("{secrets}?labelSelector={labels}&fieldSelector={kind}");
        match self.rest.call(Subject::Secret, Method::DELETE, &path, None).await? {
            Reply::Done(..) => Ok(()),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }
}
