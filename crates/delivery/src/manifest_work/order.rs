//! Writing a work.

use serde_json::{Value, json};
use tranche_api::{LiveObject, ObjectId, Treatment, digest, marks};

use super::{BORN, RECORD, Record, Work, WorkStage, feedback, named};
use crate::{
    error::refusal::CallError,
    object::desired::{Desired, Origin, marked},
    rest::resource::Resource,
};

/// The hub takes only a field manager that begins with `work-agent`.
const MANAGER: &str = "work-agent-tranche";
/// A second one, which can write to an object and leave the first's fields alone.
const LAST_MANAGER: &str = "work-agent-tranche-removal";
/// No custom resource can have this name, so nothing is created even if no guess at its plural is right.
const NO_NAME: &str = "Tranche_Discovery";
/// No schema has this field, and the agent sends it only to create an object.
const NEVER_CREATED: &str = "neverCreated";
const MANIFEST: &str = "/spec/workload/manifests/0";
const STRATEGY: &str = "/spec/manifestConfigs/0/updateStrategy";

/// Gives the fields that the verdict on an API group and kind needs.
pub type Fields = fn(&str, &str) -> Vec<String>;

/// A change to a work.
#[derive(Debug, PartialEq)]
pub enum Edit {
    /// Create it with this `metadata` and `spec`.
    Create(Value),
    /// Apply these JSON Patch operations, if it has not changed.
    Patch(Vec<Value>),
    /// Delete it, if it has not changed.
    Delete,
}

/// The target that writes works.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    /// The rollout, as `NAMESPACE/ROLLOUT`.
    pub owner: &'a str,
    /// The FleetCluster's name.
    pub cluster: &'a str,
    /// Changes whenever a refusal may no longer hold. The agent alone would try again ever more rarely.
    pub occasion: &'a str,
    /// What to ask the agent for.
    pub fields: Fields,
}

impl Sender<'_> {
    fn record(&self, stage: WorkStage, resource: &Resource, id: &ObjectId) -> Record {
        let (Resource { group, version, kind, plural, .. }, ObjectId { namespace, name, .. }) =
            (resource.clone(), id.clone());
        let (owner, cluster, occasion) = (self.owner.into(), self.cluster.into(), self.occasion.into());
        Record { stage, owner, cluster, occasion, group, version, kind, plural, namespace, name, ..Record::default() }
    }

    /// The name of the work that asks about a kind.
    pub fn discovery_name(&self, group: &str, version: &str, kind: &str) -> String {
        named(&format!("discover-{kind}"), digest(&(self.owner, self.cluster, group, version, kind)))
    }

    /// The agent's answer about a kind (`None` if it is not served), or else what must be written to get one.
    pub fn discover(
        &self,
        (group, version, kind): (&str, &str, &str),
        work: Option<&Work>,
    ) -> Result<Option<Resource>, Option<Edit>> {
        match work {
            Some(work) if work.terminating || !work.answered => return Err(None),
            Some(Work { record, served: (plural, namespaced), .. }) if !plural.is_empty() => {
                return Ok(Some(record.resource(plural, *namespaced)));
            }
            Some(work) if work.record.occasion == self.occasion => return Ok(None),
            _ => {}
        }
        let (group, version, kind) = (group.to_owned(), version.to_owned(), kind.to_owned());
        let lower = kind.to_lowercase();
        let guesses = [format!("{lower}s"), format!("{lower}es"), format!("{}ies", lower.trim_end_matches('y')), lower];
        let (owner, cluster, occasion) = (self.owner.into(), self.cluster.into(), self.occasion.into());
        let (stage, namespace, name) = (WorkStage::Discovering, "default".into(), NO_NAME.into());
        let record =
            Record { stage, owner, cluster, occasion, group, version, kind, namespace, name, ..Record::default() };
        let record = record.after(work);
        let configs = guesses.map(|resource| {
            let rules =
                json!([{"type": "JSONPaths", "jsonPaths": [{"name": record.serial.to_string(), "path": ".kind"}]}]);
            let identifier = json!({"group": record.group, "resource": resource, "namespace": "*", "name": NO_NAME});
            json!({"resourceIdentifier": identifier, "updateStrategy": read_only(), "feedbackRules": rules})
        });
        Err(Some(record.edit(record.stub(), json!(configs), work.is_some())))
    }

    /// Has the agent say whether an object is there, and whose.
    pub fn look(&self, resource: &Resource, id: &ObjectId) -> Edit {
        self.record(WorkStage::Looking, resource, id).bare(None, self.fields)
    }

    /// Has the agent apply an object over `seen`, or create it. If it has refused just that, the refusal is the answer.
    pub fn apply(
        &self,
        (resource, id): (&Resource, &ObjectId),
        desired: &Desired,
        seen: Option<&LiveObject>,
        work: &Work,
    ) -> Result<Edit, CallError> {
        let before = &work.record;
        if !work.is_question() && before.owner != self.owner {
            return Err(CallError::Changed);
        }
        if let Some(refusal) =
            work.refusal.as_ref().filter(|_| before.digest == desired.digest && before.occasion == self.occasion)
        {
            return Err(desired.with_hint(refusal.clone()).into());
        }
        let patch = desired.treatment == Treatment::Patch;
        let created = !patch && seen.is_some_and(|seen| seen.created);
        let manager = match seen {
            _ if !before.manager.is_empty() => before.manager.clone(),
            // Someone else's object keeps what one rollout set when the next sets something else.
            Some(_) if !created => format!("{MANAGER}-{}", digest(&self.owner)),
            _ => MANAGER.into(),
        };
        let stage = if seen.is_some() { WorkStage::Holding } else { WorkStage::Creating };
        let (digest, revision, sensitive) = (desired.digest.into(), desired.writer.revision, desired.sensitive);
        let born = seen.map(|seen| if created { seen.uid.clone() } else { String::new() });
        let record = Record { digest, revision, sensitive, patch, manager, born, ..self.record(stage, resource, id) };
        let mut manifest =
            marked(id, desired, None, if created { Origin::new(desired, seen) } else { Origin::Foreign });
        // Someone may have made it since the agent looked, such as a new Namespace's account.
        let if_created = (stage == WorkStage::Creating).then(|| format!(".metadata.labels.{BORN}"));
        if let Some(labels) = manifest.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.extend(if_created.as_ref().map(|_| (BORN.into(), "true".into())));
        }
        let strategy = server_side(&record.manager, if_created);
        Ok(record.after(Some(work)).whole(manifest, strategy, true, self.fields))
    }

    /// Has the agent delete an object, if it is still the one that was `seen`.
    pub fn delete(&self, seen: &LiveObject, work: &Work) -> Edit {
        Record { uid: seen.uid.clone(), ..self.taking(WorkStage::Deleting, work) }.bare(Some(work), self.fields)
    }

    /// Has the agent clear an object's owner, and change no value.
    pub fn release(&self, work: &Work) -> Edit {
        self.taking(WorkStage::Disowning, work).bare(Some(work), self.fields)
    }

    fn taking(&self, stage: WorkStage, work: &Work) -> Record {
        Record { stage, owner: self.owner.into(), cluster: self.cluster.into(), ..work.record.clone() }
    }
}

impl Work {
    /// Takes it to a stage that has no need of the manifest.
    pub(super) fn on_to(&self, stage: WorkStage, fields: Fields) -> Edit {
        Record { stage, ..self.record.clone() }.bare(Some(self), fields)
    }

    /// From `Creating` to `Holding`, once it is known whether tranche has created the object.
    pub(super) fn hold(&self, live: &LiveObject) -> Edit {
        let born = Some(if live.created { live.uid.clone() } else { String::new() });
        let mut operations = vec![
            Record { stage: WorkStage::Holding, born, ..self.record.clone() }.stored(),
            set(STRATEGY, server_side(&self.record.manager, None)),
            remove(&format!("{MANIFEST}/metadata/labels/{BORN}")),
        ];
        operations.extend(live.created.then(|| set(&created_mark(), "true".into())));
        Edit::Patch(operations)
    }

    /// Stops marking the object as tranche's to delete: another has taken its place.
    pub(super) fn disclaim(&self) -> Edit {
        Edit::Patch(vec![Record { born: Some(String::new()), ..self.record.clone() }.stored(), remove(&created_mark())])
    }

    /// From `Holding` to `Finished`.
    pub(super) fn finish(&self) -> Edit {
        Edit::Patch(vec![
            Record { stage: WorkStage::Finished, ..self.record.clone() }.stored(),
            set(STRATEGY, read_only()),
        ])
    }
}

impl Record {
    fn after(self, work: Option<&Work>) -> Self {
        Self { serial: work.map_or(0, |work| work.record.serial.wrapping_add(1)), ..self }
    }

    /// A manifest that names the object, and sets nothing.
    fn stub(&self) -> Value {
        let mut metadata = json!({"name": self.name});
        if !self.namespace.is_empty() {
            metadata["namespace"] = self.namespace.clone().into();
        }
        json!({"apiVersion": self.resource("", false).api_version(), "kind": self.kind, "metadata": metadata})
    }

    /// The work for a stage that sets none of the object's fields. That succeeds even where its manifest is refused.
    fn bare(self, work: Option<&Work>, fields: Fields) -> Edit {
        let mut stub = self.stub();
        if self.stage == WorkStage::Disowning {
            stub["metadata"]["annotations"] = json!({marks::OWNER: ""});
        }
        let strategy = match self.stage {
            WorkStage::Deleting | WorkStage::Disowning => {
                stub[NEVER_CREATED] = true.into();
                server_side(LAST_MANAGER, Some(format!(".{NEVER_CREATED}")))
            }
            // That guard leaves an annotation of the agent's on the object, which goes with this apply.
            WorkStage::Releasing => server_side(LAST_MANAGER, None),
            _ => read_only(),
        };
        self.after(work).whole(stub, strategy, work.is_some(), fields)
    }

    fn whole(&self, manifest: Value, strategy: Value, exists: bool, fields: Fields) -> Edit {
        let Self { group, plural, namespace, name, .. } = self;
        let fields = fields(group, &self.kind);
        let config = json!({
            "resourceIdentifier": {"group": group, "resource": plural, "namespace": namespace, "name": name},
            "updateStrategy": strategy,
            // An agent has few watches to spare, and they are not spent on kinds without a status.
            "feedbackScrapeType": if fields.is_empty() { "Poll" } else { "Watch" },
            "feedbackRules": feedback::rules(fields, self.serial),
        });
        self.edit(manifest, json!([config]), exists)
    }

    fn edit(&self, manifest: Value, configs: Value, exists: bool) -> Edit {
        let deletion =
            json!({"propagationPolicy": if self.stage == WorkStage::Deleting { "Foreground" } else { "Orphan" }});
        let spec = json!({"workload": {"manifests": [manifest]}, "manifestConfigs": configs, "deleteOption": deletion});
        if exists {
            return Edit::Patch(vec![self.stored(), set("/spec", spec)]);
        }
        let metadata = json!({"labels": {marks::MANAGED: "true"}, "annotations": {RECORD: json!(self).to_string()}});
        Edit::Create(json!({"metadata": metadata, "spec": spec}))
    }

    fn stored(&self) -> Value {
        set(&format!("/metadata/annotations/{}", tranche_api::pointer::escape(RECORD)), json!(self).to_string().into())
    }
}

fn set(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn remove(path: &str) -> Value {
    json!({"op": "remove", "path": path})
}

fn created_mark() -> String {
    format!("{MANIFEST}/metadata/annotations/{}", tranche_api::pointer::escape(marks::CREATED))
}

fn read_only() -> Value {
    json!({"type": "ReadOnly"})
}

/// `if_created` is the path of a field that is left out when the object is there already.
fn server_side(manager: &str, if_created: Option<String>) -> Value {
    let mut apply = json!({"force": true, "fieldManager": manager});
    if let Some(path) = if_created {
        apply["ignoreFields"] = json!([{"condition": "OnSpokePresent", "jsonPaths": [path]}]);
    }
    json!({"type": "ServerSideApply", "serverSideApply": apply})
}
