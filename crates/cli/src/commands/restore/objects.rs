//! One object of a backup, against its member.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tranche_api::{ObjectId, group_of, marks};
use tranche_delivery::{CallError, Resource, Session};
use tranche_operator::Backup;

use crate::{diff::diff, member::said};

/// A controller that writes the object's status can come between a read and a write.
const TRIES: usize = 5;

pub struct Saved<'a> {
    pub id: ObjectId,
    copy: &'a Value,
    sensitive: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Saved<'a> {
    pub fn all(backup: &'a Backup) -> impl Iterator<Item = Self> {
        backup.items.iter().enumerate().map(|(index, copy)| {
            let id = ObjectId {
                group: group_of(text(&copy["apiVersion"])).into(),
                kind: text(&copy["kind"]).into(),
                namespace: text(&copy["metadata"]["namespace"]).into(),
                name: text(&copy["metadata"]["name"]).into(),
            };
            Self { sensitive: backup.sensitive.contains(&index) || id.is("", "Secret"), id, copy }
        })
    }

    /// Why it is never put back.
    pub fn left_alone(&self) -> Option<&str> {
        match &self.id {
            id if id.is_cluster_version() => Some("a platform is never taken back"),
            id if id.is("machineconfiguration.openshift.io", "MachineConfigPool") => {
                Some("its machines would reboot into the old release's configuration")
            }
            id if id.is_job() => Some("a Job would run again"),
            _ => None,
        }
    }

    async fn resource(&self, session: &Session) -> Result<Option<Arc<Resource>>> {
        let version = text(&self.copy["apiVersion"]).rsplit('/').next().unwrap_or_default();
        session.resolve(&self.id.group, version, &self.id.kind).await.map_err(said)
    }

    /// What putting it back would change; `None` if it is as it was, and will stay so.
    pub async fn diff(&self, session: &Session) -> Result<Option<String>> {
        // Its CRD may be in the backup too.
        let live = match self.resource(session).await? {
            Some(resource) => {
                if session.get(&resource, &self.id).await.map_err(said)?.is_some_and(|live| live.terminating) {
                    bail!("it is being deleted. Try again when it has gone");
                }
                session.copy(&resource, &self.id).await.map_err(said)?.unwrap_or_default()
            }
            None => Value::Null,
        };
        let is_paused = live["metadata"]["annotations"][marks::PAUSE_REPAIR] == "true";
        let (live, saved) = (shown(live), shown(self.copy.clone()));
        Ok(match live == saved {
            true if is_paused => None,
            // A turn that is held up may yet reach it.
            true => Some(format!("{} is as it was, and is only paused.", self.id)),
            false => Some(diff(&self.id.to_string(), live, saved, self.sensitive)),
        })
    }

    pub async fn put_back(&self, session: &Session) -> Result<()> {
        let resource = self.resource(session).await?.context("the member does not serve its kind at that version")?;
        for _ in 0..TRIES {
            match session.put_back(&resource, &self.id, self.copy, self.sensitive).await {
                Ok(()) => return Ok(()),
                Err(CallError::Changed) => {}
                Err(CallError::Trouble(failure)) => return Err(said(failure)),
            }
        }
        bail!("something else keeps changing it")
    }

    /// Ends its pause, and returns whether it had one.
    pub async fn resume(&self, session: &Session) -> Result<bool> {
        let Some(resource) = self.resource(session).await? else {
            return Ok(false);
        };
        if session.get(&resource, &self.id).await.map_err(said)?.is_none_or(|live| live.paused_until.is_none()) {
            return Ok(false);
        }
        match session.unpause(&resource, &self.id, self.sensitive).await {
            Ok(()) => Ok(true),
            Err(CallError::Changed) => bail!("something else keeps changing it"),
            Err(CallError::Trouble(failure)) => Err(said(failure)),
        }
    }
}

/// An object without the bookkeeping that changes with every write.
fn shown(mut object: Value) -> Value {
    const NOISE: [&str; 5] = [
        marks::DIGEST,
        marks::REVISION,
        marks::PAUSE_REPAIR,
        "deployment.kubernetes.io/revision",
        "kubectl.kubernetes.io/last-applied-configuration",
    ];
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| !NOISE.contains(&key.as_str()));
        }
        metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
    }
    object
}
