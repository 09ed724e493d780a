//! Putting back an object that has drifted.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_api::{LiveObject, ObjectId};

use crate::{
    Session,
    error::refusal::CallError,
    object::{desired::Desired, managers},
    rest::resource::Resource,
};

impl Session {
    /// Applies an object again, and removes the fields that were added to it with kubectl. Returns the paths of those that
    /// the member has kept all the same, as it does a default or a port that it has allocated.
    pub async fn repair(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<Vec<String>, CallError> {
        let _claim = self.claim(resource, id, seen)?;
        let added = seen.filter(|seen| seen.created).into_iter().flat_map(|seen| &seen.drift).flat_map(|it| &it.added);
        let (paths, keys): (Vec<_>, Vec<_>) = added.map(|(path, keys)| (path, &keys[..])).unzip();
        let Some(seen) = seen.filter(|_| !keys.is_empty()) else {
            return self.apply_again(resource, id, desired, seen).await.map(|()| Vec::new());
        };
        // An apply removes only what is ours.
        let mut before = Value::Null;
        let reclaim = |object: &Value| {
            before.clone_from(object);
            Some(json!({"managedFields": managers::reclaimed(object, &keys)}))
        };
        self.rewrite_metadata(resource, id, desired.subject(id), seen, reclaim).await?;
        if let Err(error) = self.apply_again(resource, id, desired, Some(seen)).await {
            // While the fields are ours they do not show as drift.
            let give_back = |_: &Value| Some(json!({"managedFields": before["metadata"]["managedFields"]}));
            let _ = self.rewrite_metadata(resource, id, desired.subject(id), seen, give_back).await;
            return Err(error);
        }
        let after = self.get_whole(resource, id).await.ok().flatten().unwrap_or_default();
        Ok(paths.into_iter().filter(|path| before.pointer(path) == after.pointer(path)).cloned().collect())
    }

    /// A repair never makes an object anew, whatever its annotation says: that is for a person to decide.
    async fn apply_again(
        &self,
        resource: &Arc<Resource>,
        id: &ObjectId,
        desired: &Desired<'_>,
        seen: Option<&LiveObject>,
    ) -> Result<(), CallError> {
        match self.apply_claimed(resource, id, &Desired { replace: true, ..*desired }, seen).await {
            Err(CallError::Trouble(mut refusal)) if refusal.immutable => {
                refusal.message += ". Delete it on the member, and it is made anew";
                Err(refusal.into())
            }
            outcome => outcome,
        }
    }
}
