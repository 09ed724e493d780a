//! Which kinds a member serves. Only the API groups in use are asked about.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use http::Method;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tranche_api::Failure;

use super::{
    request::Reply,
    resource::{Resource, escape, prefix},
    rest_client::RestClient,
};
use crate::error::refusal::Subject;

/// How long "no such kind" is believed: long enough for the other objects of that kind, and no longer, since a CRD may
/// be about to bring it.
const MISS_LIFE: Duration = Duration::from_millis(25);
/// How long a failure is believed, so that a hung API does not cost each of its objects a deadline.
const FAILURE_LIFE: Duration = Duration::from_secs(1);

type Answered = (Instant, Result<Arc<Resources>, Failure>);

type GroupVersion = (String, String);

#[derive(Default)]
pub(crate) struct Discovery {
    /// The last answer for each group and version.
    answers: Mutex<HashMap<GroupVersion, Answered>>,
    /// Each is held while the member is being asked, so that those who ask meanwhile share the answer.
    asking: Mutex<HashMap<GroupVersion, Weak<tokio::sync::Mutex<()>>>>,
}

impl Discovery {
    /// Drops what is known of a kind that the member says it does not serve after all.
    pub fn forget(&self, resource: &Resource) {
        self.answers.lock().remove(&(resource.group.clone(), resource.version.clone()));
    }

    /// The resource for a kind at a version; `None` if the member does not serve it.
    pub async fn resolve(
        &self,
        rest: &RestClient,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<Arc<Resource>>, Failure> {
        let key = (group.to_owned(), version.to_owned());
        let find = |(_, answer): &Answered| match answer {
            Ok(resources) => Ok(resources.iter().find(|resource| resource.kind == kind).cloned()),
            Err(failure) => Err(failure.clone()),
        };
        let known = self.answers.lock().get(&key).map(|answered| (answered.0.elapsed(), find(answered)));
        match known {
            Some((_, found @ Ok(Some(_)))) => return found,
            Some((age, found @ Ok(None))) if age < MISS_LIFE => return found,
            Some((age, found @ Err(_))) if age < FAILURE_LIFE => return found,
            _ => {}
        }
        let (asked_at, turn) = (Instant::now(), self.turn_to_ask(&key));
        let _asking = turn.lock().await;
        // An answer that has the kind may have come just before `asked_at`.
        let is_fresh = |answered: &&Answered| answered.0 >= asked_at || matches!(find(answered), Ok(Some(_)));
        if let Some(answered) = self.answers.lock().get(&key).filter(is_fresh) {
            return find(answered);
        }
        let resources = fetch(rest, &prefix(group, version)).await.map(|list| shared(resources(group, version, &list)));
        let answered = (Instant::now(), resources);
        let found = find(&answered);
        self.answers.lock().insert(key, answered);
        found
    }

    fn turn_to_ask(&self, key: &GroupVersion) -> Arc<tokio::sync::Mutex<()>> {
        let mut asking = self.asking.lock();
        asking.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turn = Arc::default();
            asking.retain(|_, other| other.strong_count() > 0);
            asking.insert(key.clone(), Arc::downgrade(&turn));
            turn
        })
    }

    /// The same, at any other version if not at this one.
    pub async fn resolve_any(
        &self,
        rest: &RestClient,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<Arc<Resource>>, Failure> {
        let found = self.resolve(rest, group, version, kind).await?;
        if found.is_some() || group.is_empty() {
            return Ok(found);
        }
        let versions = fetch(rest, &format!("/apis/{}", escape(group))).await?;
        for other in versions["versions"].as_array().into_iter().flatten().filter_map(|it| it["version"].as_str()) {
            if let Some(resource) = self.resolve(rest, group, other, kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }
}

type Resources = Vec<Arc<Resource>>;

/// One copy for all the members that serve the same.
fn shared(resources: Resources) -> Arc<Resources> {
    static KNOWN: Mutex<Vec<Weak<Resources>>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock();
    known.retain(|it| it.strong_count() > 0);
    known.iter().filter_map(Weak::upgrade).find(|it| **it == resources).unwrap_or_else(|| {
        let resources = Arc::new(resources);
        known.push(Arc::downgrade(&resources));
        resources
    })
}

fn resources(group: &str, version: &str, list: &Value) -> Resources {
    let entries = list["resources"].as_array().map_or(&[][..], Vec::as_slice);
    let resource = |entry: &Value| {
        let plural = entry["name"].as_str()?;
        let has = |subresource: &str| {
            let name = format!("{plural}/{subresource}");
            entries.iter().any(|other| other["name"] == *name)
        };
        Some(Arc::new(Resource {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: entry["kind"].as_str()?.to_owned(),
            plural: entry["name"].as_str().filter(|name| !name.contains('/'))?.to_owned(),
            namespaced: entry["namespaced"].as_bool()?,
            has_status: has("status"),
            has_scale: has("scale"),
        }))
    };
    entries.iter().filter_map(resource).collect()
}

/// A discovery document; null if there is none.
async fn fetch(rest: &RestClient, path: &str) -> Result<Value, Failure> {
    match rest.call(Subject::Plain, Method::GET, path, None).await? {
        Reply::Done(_, document) => Ok(document),
        Reply::Refused(refusal) if refusal.code == 404 => Ok(Value::Null),
        Reply::Refused(refusal) => Err(refusal.failure),
    }
}
