//! Where a gate's objects are created: on a member that the hub dials, or through its Open Cluster Management agent.

use std::sync::Arc;

use kube::api::ListParams;
use serde::de::IgnoredAny;
use serde_json::Value;
use tranche_api::{Failure, GateObject, Reason, marks};
use tranche_delivery::{Session, manifest_work::gates};
use tranche_plan::gate::JobSighting;
use tranche_render::GateManifest;

use crate::{
    hub::{
        call::Call,
        client::Hub,
        error::{HubError, HubErrorKind},
        manifest_work::ManifestWork,
    },
    member::registry::{Agent, Reach},
    runtime::key::Key,
};

pub enum GateHost<'a> {
    Direct(Arc<Session>),
    Relayed(&'a Hub, Agent),
}

/// What is known of one object of a run.
pub enum Presence {
    Absent,
    /// It has been asked for, or another of its name is on its way out.
    Pending,
    Present(JobSighting),
}

pub fn hub_failure(error: HubError) -> Failure {
    match error.kind {
        HubErrorKind::Refused | HubErrorKind::Invalid => Failure::permanent(Reason::Forbidden, error.to_string()),
        _ => Failure::transient(Reason::Unreachable, error.to_string()),
    }
}

fn work_key(agent: &Agent, run: &str, object: &GateObject) -> Key {
    Key { namespace: agent.0.to_string(), name: gates::name_of(run, object) }
}

/// A list, since the operator's role has no `get` on ManifestWorks.
async fn read_work(hub: &Hub, key: &Key) -> Result<Option<Value>, Failure> {
    let named = ListParams::default().fields(&format!("metadata.name={}", key.name));
    let mut list: Value =
        hub.call(Call::new::<ManifestWork>("read", key, |at| at.list(&named))).await.map_err(hub_failure)?;
    Ok(list.pointer_mut("/items/0").map(Value::take))
}

impl<'a> GateHost<'a> {
    pub fn new(hub: &'a Hub, reach: Reach) -> Result<Self, Failure> {
        match reach {
            Reach::Up(session) => Ok(Self::Direct(session)),
            Reach::Relayed(agent) => Ok(Self::Relayed(hub, agent)),
            Reach::Down(failure) => Err(failure),
            Reach::Connecting => Err(Failure::transient(Reason::Unreachable, "the member is not connected")),
        }
    }

    /// Looks at an object of this run. One of its name that an earlier test has left is deleted, as Helm would.
    pub async fn look(
        &self,
        run: &str,
        GateManifest { object, sensitive, .. }: &GateManifest,
    ) -> Result<Presence, Failure> {
        let (live, of_job) = match self {
            Self::Relayed(hub, agent) => {
                let Some(work) = read_work(hub, &work_key(agent, run, object)).await? else {
                    return Ok(Presence::Absent);
                };
                let Some(shown) = gates::shown(&work, *sensitive)? else { return Ok(Presence::Pending) };
                (shown, None)
            }
            Self::Direct(session) => {
                let Some(live) = session.get_gate_object(object).await? else { return Ok(Presence::Absent) };
                let metadata = &live["metadata"];
                if metadata["labels"][marks::GATE_RUN] != run {
                    if !metadata["annotations"]["helm.sh/hook"].as_str().is_some_and(|hooks| hooks.contains("test")) {
                        return Err(Failure::permanent(Reason::Conflict, "an object that is no test has its name"));
                    }
                    return session.delete_gate_object(object, &live).await.map(|()| Presence::Pending);
                }
                let pods = if object.id().is_job() { Some(session.pods_of_gate_job(&live).await?) } else { None };
                (live, pods)
            }
        };
        let pods = if object.kind == "Pod" { Some(vec![live.clone()]) } else { of_job };
        Ok(Presence::Present(JobSighting { object: live, pods }))
    }

    pub async fn create(
        &self,
        run: &str,
        GateManifest { object, manifest, sensitive }: &GateManifest,
    ) -> Result<(), Failure> {
        match self {
            Self::Direct(session) => session.create_gate_object(object, manifest, *sensitive).await,
            Self::Relayed(hub, agent) => {
                let work = gates::work(run, object, manifest).to_string().into_bytes();
                let call = Call::create::<ManifestWork>(&work_key(agent, run, object), work);
                hub.call::<IgnoredAny>(call).await.map(drop).map_err(hub_failure)
            }
        }
    }

    /// Deletes an object if it is of this run. Returns whether nothing more is to be waited for.
    pub async fn delete(&self, run: &str, object: &GateObject) -> Result<bool, Failure> {
        match self {
            Self::Direct(session) => match session.get_gate_object(object).await? {
                Some(live) if live["metadata"]["labels"][marks::GATE_RUN] == run => {
                    session.delete_gate_object(object, &live).await.map(|()| true)
                }
                _ => Ok(true),
            },
            // The next run's work would take the object over, and show its old result.
            Self::Relayed(hub, agent) => {
                let key = work_key(agent, run, object);
                hub.delete::<ManifestWork>(&key).await.map_err(hub_failure)?;
                Ok(read_work(hub, &key).await?.is_none())
            }
        }
    }
}
