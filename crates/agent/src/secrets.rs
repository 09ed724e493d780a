//! The Secrets in the agent's namespace. The agent has no other storage, so it can be killed at any moment.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams},
};
use tranche_api::{Labels, names};
use tranche_delivery::root_cause;

const DEADLINE: Duration = Duration::from_secs(20);

pub type SecretData = BTreeMap<String, ByteString>;

#[derive(Clone)]
pub struct AgentSecrets(Api<Secret>);

impl AgentSecrets {
    pub fn new(client: Client) -> Self {
        Self(Api::default_namespaced(client))
    }

    pub async fn read(&self, name: &str) -> Result<Option<SecretData>, String> {
        Ok(call("read", name, self.0.get_opt(name)).await?.map(|secret| secret.data.unwrap_or_default()))
    }

    /// The names of the Secrets with this label.
    pub async fn names(&self, label: &str) -> Result<Vec<String>, String> {
        let listed = call("list", label, self.0.list_metadata(&ListParams::default().labels(label))).await?;
        Ok(listed.items.into_iter().filter_map(|secret| secret.metadata.name).collect())
    }

    pub async fn write(&self, name: &str, labels: Labels, data: SecretData) -> Result<(), String> {
        let metadata = ObjectMeta { name: Some(name.into()), labels: Some(labels), ..ObjectMeta::default() };
        let secret = Patch::Apply(Secret { metadata, data: Some(data), ..Secret::default() });
        call("write", name, self.0.patch(name, &PatchParams::apply(names::AGENT).force(), &secret)).await.map(drop)
    }

    pub async fn delete(&self, name: &str) -> Result<(), String> {
        let delete = async {
            match self.0.delete(name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
                deleted => deleted.map(drop),
            }
        };
        call("delete", name, delete).await
    }
}

async fn call<T>(verb: &str, name: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    let answer = tokio::time::timeout(DEADLINE, call).await.or(Err("the API server does not answer".to_owned()));
    let answer = answer.and_then(|answer| answer.map_err(|error| root_cause(&error)));
    answer.map_err(|cause| format!("the agent cannot {verb} its Secret {name}: {cause}"))
}

/// The text under a key; empty if there is none.
pub fn text(data: &SecretData, key: &str) -> String {
    data.get(key).map(|value| String::from_utf8_lossy(&value.0).into_owned()).unwrap_or_default()
}

pub fn data<const N: usize>(texts: [(&str, &str); N]) -> SecretData {
    texts.into_iter().map(|(key, text)| (key.into(), ByteString(text.into()))).collect()
}
