//! Applying a valid manifest over fields that cannot stand beside it. An apply removes only what is ours, so those fields
//! are made ours first. The object changes once, in place.

use http::StatusCode;
use serde_json::{Value, json};
use tranche_api::{LiveObject, ObjectId};

use super::apply::{Body, Refused};
use crate::{
    Session,
    error::refusal::{CallError, FieldFault},
    object::{desired::Desired, leftovers, managers},
    rest::resource::Resource,
};

/// Resolving one clash can bring another to light.
const MAX_ROUNDS: usize = 4;

impl Session {
    /// The fields to drop so that the member takes an object that it has refused for these faults, if there are any.
    pub(crate) async fn leftovers(
        &self,
        (resource, id): (&Resource, &ObjectId),
        desired: &Desired<'_>,
        faults: &[FieldFault],
    ) -> Result<Option<Vec<Vec<String>>>, CallError> {
        if faults.is_empty() || desired.writer.rules.is_first() {
            return Ok(None);
        }
        let Some(live) = self.get_whole(resource, id).await? else { return Ok(None) };
        let ours = desired.adopts() || self.reduce(resource, &live).created;
        Ok(match leftovers::find(desired.manifest, &live, faults, ours) {
            Some(found) if !found.is_guess || self.would_create(resource, id, desired).await => Some(found.fields),
            _ => None,
        })
    }

    /// Goes on from a refused apply. If the member still refuses in the end, the fields go back to their managers.
    pub(crate) async fn resolve_conflicts(
        &self,
        (resource, id): (&std::sync::Arc<Resource>, &ObjectId),
        (desired, body): (&Desired<'_>, &Body),
        seen: &LiveObject,
        mut refused: Refused,
    ) -> Result<(StatusCode, Value), CallError> {
        let (subject, mut before) = (desired.subject(id), None);
        let outcome = async {
            for _ in 0..MAX_ROUNDS {
                let Some(fields) = self.leftovers((resource, id), desired, &refused.faults).await? else { break };
                self.rewrite_metadata(resource, id, subject, seen, |object| {
                    before.get_or_insert_with(|| object["metadata"]["managedFields"].clone());
                    Some(json!({"managedFields": managers::seized(object, &fields)}))
                })
                .await?;
                match self.send(resource, id, desired, body, "").await {
                    Ok(applied) => return Ok(applied),
                    Err(again) => refused = again,
                }
            }
            Err(refused.error)
        }
        .await;
        if let Some(before) = before.filter(|_| outcome.is_err()) {
            let _ =
                self.rewrite_metadata(resource, id, subject, seen, |_| Some(json!({"managedFields": before}))).await;
        }
        outcome
    }
}
