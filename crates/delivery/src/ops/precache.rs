//! The calls that pre-caching makes on a member.
//!
//! Its pods and Secrets are in no inventory and have none of a managed object's marks: a label of their own finds them.

use std::collections::BTreeSet;

use futures::{FutureExt, future::select_all};
use http::Method;
use serde_json::Value;
use tranche_api::{Failure, marks};

use crate::{
    Session,
    error::{network::not_kubernetes, refusal::Subject},
    rest::{
        listing::{self, WatchEvent},
        request::{CALL_DEADLINE, Caller, Reply},
        resource::escape,
    },
};

/// What the watches of a pull show. With an object comes whether it is still there.
pub enum Sighting {
    /// A Node.
    Node(Value, bool),
    /// A pod with the label.
    Pod(Value, bool),
    /// The nodes, or the pods of one namespace, have all been shown.
    Listed,
}

fn collection(namespace: &str, plural: &str) -> String {
    format!("/api/v1/namespaces/{}/{plural}", escape(namespace))
}

fn marked(mark: &str) -> String {
    format!("labelSelector={}", escape(&format!("{}={mark}", marks::PRE_CACHE)))
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

impl Session {
    /// A ServiceAccount, if it is there; null if it may not be read.
    pub async fn service_account(&self, namespace: &str, name: &str) -> Result<Option<Value>, Failure> {
        let path = format!("{}/{}", collection(namespace, "serviceaccounts"), escape(name));
        match self.rest.call(Subject::Secret, Method::GET, &path, None).await? {
            Reply::Done(_, account) => Ok(Some(account)),
            Reply::Refused(refusal) if refusal.code == 404 => Ok(None),
            Reply::Refused(refusal) if refusal.code == 403 => Ok(Some(Value::Null)),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// Creates a Secret that is named after its content, unless it is there.
    pub async fn create_pull_secret(&self, secret: &Value) -> Result<(), Failure> {
        let path = collection(namespace_of(secret), "secrets");
        match self.rest.call(Subject::Secret, Method::POST, &path, Some(("application/json", secret))).await? {
            Reply::Refused(refusal) if refusal.code != 409 => Err(refusal.failure),
            _ => Ok(()),
        }
    }

    /// Creates a pod, and returns it.
    pub async fn create_pod(&self, pod: &Value) -> Result<Value, Failure> {
        match self
            .rest
            .call(Subject::Plain, Method::POST, &collection(namespace_of(pod), "pods"), Some(("application/json", pod)))
            .await?
        {
            Reply::Done(_, pod) => Ok(pod),
            Reply::Refused(refusal) => Err(refusal.failure),
        }
    }

    /// Deletes a pod at once, if it is there.
    pub async fn delete_pod(&self, namespace: &str, name: &str) -> Result<(), Failure> {
        self.delete_named(namespace, "pods", name).await
    }

    async fn delete_named(&self, namespace: &str, plural: &str, name: &str) -> Result<(), Failure> {
        let path = format!("{}/{}?gracePeriodSeconds=0", collection(namespace, plural), escape(name));
        match self.rest.call(Subject::Secret, Method::DELETE, &path, None).await? {
            Reply::Refused(refusal) if refusal.code != 404 => Err(refusal.failure),
            _ => Ok(()),
        }
    }

    /// Shows the nodes, and the pods with this mark in these namespaces, until a watch fails.
    pub async fn follow_pulls(
        &self,
        mark: &str,
        namespaces: &BTreeSet<String>,
        tell: impl Fn(Sighting) + Sync,
    ) -> Failure {
        // A connection of their own, which leaves the session's streams to its rollouts.
        let connection = self.rest.new_connection();
        let (caller, tell) = (Caller { transport: &connection, ..self.rest.caller(CALL_DEADLINE) }, &tell);
        let follow = |path: String, sighting: fn(Value, bool) -> Sighting| {
            let show = move |event| match event {
                WatchEvent::Listed(object) | WatchEvent::Changed(object) => tell(sighting(object, true)),
                WatchEvent::Deleted(object) => tell(sighting(object, false)),
                WatchEvent::Current => tell(Sighting::Listed),
                WatchEvent::Quiet => {}
            };
            async move { listing::follow(caller, &path, true, show).await }.boxed()
        };
        let mut watches = vec![follow("/api/v1/nodes?labelSelector=".into(), Sighting::Node)];
        for namespace in namespaces {
            watches.push(follow(format!("{}?{}", collection(namespace, "pods"), marked(mark)), Sighting::Pod));
        }
        let (Err((code, failure)), ..) = select_all(watches).await;
        self.rest.signals.doubt.notify_one();
        Failure { lasting: code == 403, ..failure }
    }

    /// Deletes the pods and Secrets with this mark: anywhere, or in these namespaces if it may not look everywhere.
    pub async fn sweep_pulls(&self, mark: &str, namespaces: &BTreeSet<String>) -> Result<(), Failure> {
        for plural in ["pods", "secrets"] {
            let mut found = Vec::new();
            if !self.find(&format!("/api/v1/{plural}"), mark, &mut found).await? {
                for namespace in namespaces {
                    self.find(&collection(namespace, plural), mark, &mut found).await?;
                }
            }
            for object in &found {
                let name = object["metadata"]["name"].as_str().filter(|name| !name.is_empty());
                self.delete_named(namespace_of(object), plural, name.ok_or_else(not_kubernetes)?).await?;
            }
        }
        Ok(())
    }

    /// Adds what a collection has with this mark, and returns whether it may be listed.
    async fn find(&self, path: &str, mark: &str, found: &mut Vec<Value>) -> Result<bool, Failure> {
        match self.rest.call(Subject::Secret, Method::GET, &format!("{path}?{}", marked(mark)), None).await? {
            Reply::Done(_, list) => found.extend(list["items"].as_array().into_iter().flatten().cloned()),
            Reply::Refused(refusal) if refusal.code == 403 => return Ok(false),
            Reply::Refused(refusal) => return Err(refusal.failure),
        }
        Ok(true)
    }
}
