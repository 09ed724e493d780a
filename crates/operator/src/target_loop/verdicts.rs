//! The verdicts that the watch on tranche's label cannot give alone. It is shared by all the rollouts on a member, and
//! keeps no object, so a health check or a companion takes a watch of its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use serde_json::Value;
use tokio::time::Instant;
use tranche_api::{HealthCheck, LiveObject, ObjectId, Readiness, Verdict, digest, marks};
use tranche_delivery::{Inspect, Listed, Session, Watch};
use tranche_health::Check;
use tranche_plan::target::Sight;
use tranche_render::Object;

use super::view::Observed;

/// How long a controller has to say something of an object before its silence counts as ready.
const GRACE: Duration = Duration::from_secs(5);

pub type Checked = (HealthCheck, Arc<Check>);

/// What a watch on one object works out from the whole of it, with a digest of that. With `compare`, it is also how
/// the object differs from its manifest.
pub fn inspection(object: &Object, check: Option<&Checked>, compare: bool) -> (String, Inspect) {
    let (manifest, sensitive, compiled) = (object.manifest.clone(), object.sensitive, check.map(|it| it.1.clone()));
    let inspect = move |whole: &Value, live: &mut LiveObject| {
        live.differs = compare.then(|| tranche_health::difference(&manifest, whole, sensitive)).flatten();
        if manifest["metadata"]["annotations"][marks::READINESS] == "ignore" {
            live.verdict = Verdict::READY;
        } else if let Some(check) = &compiled {
            live.verdict = check.judge(whole);
        }
    };
    (digest(&(compare.then_some(&object.digest), check.map(|it| &it.0))), Arc::new(inspect))
}

/// Gives each object its policy's check, or its companion's verdict. Returns the watches that this takes.
pub async fn complete(session: &Session, observed: &mut Observed<'_>) -> Vec<Arc<Watch>> {
    let present = observed.sights.iter().filter_map(|(id, sight)| match sight {
        Sight::Present(live) => Some((id, live)),
        _ => None,
    });
    let unfinished = present.filter(|(id, live)| live.verdict.companion.is_some() || observed.checks.contains_key(*id));
    let seen = &*observed;
    let completing = unfinished.map(|(id, live)| async move {
        let (watch, verdict) = match (&live.verdict.companion, seen.checks.get(id)) {
            (_, Some(_)) if seen.by_name.contains(id) => return None,
            (_, Some(check)) => checked(session, seen, (id, live), check).await?,
            (companion, None) => accompanied(session, live, companion.as_deref()?).await,
        };
        Some((id.clone(), LiveObject { verdict, ..(**live).clone() }, watch))
    });
    let completed = join_all(completing).await.into_iter().flatten().collect::<Vec<_>>();
    let keep = |(id, live, watch)| {
        observed.sights.insert(id, Sight::Present(Arc::new(live)));
        watch
    };
    completed.into_iter().filter_map(keep).collect()
}

fn unsettled(readiness: Readiness, message: impl Into<String>) -> Verdict {
    Verdict { readiness, settled: false, message: message.into(), ..Verdict::READY }
}

async fn checked(
    session: &Session,
    observed: &Observed<'_>,
    (id, live): (&ObjectId, &LiveObject),
    check: &Checked,
) -> Option<(Option<Arc<Watch>>, Verdict)> {
    let (key, inspect) = inspection(observed.objects.get(id)?, Some(check), false);
    let watch = session.watch_one(observed.resources.get(id)?, id, (&key, inspect)).await;
    let verdict = match watch.clone().and_then(|watch| watch.get(id)) {
        // This watch may be behind our own write.
        Ok(Some(Listed::Present(seen))) if (&seen.uid, &seen.digest) == (&live.uid, &live.digest) => {
            seen.verdict.clone()
        }
        Ok(Some(Listed::Present(seen))) => {
            unsettled(seen.verdict.readiness, "its health check has not seen the change yet")
        }
        Ok(_) => unsettled(Readiness::NotReady, "its health check has not seen it yet"),
        Err(trouble) => unsettled(Readiness::Unknown, trouble.message),
    };
    Some((watch.ok(), verdict))
}

async fn accompanied(session: &Session, live: &LiveObject, id: &ObjectId) -> (Option<Arc<Watch>>, Verdict) {
    let watch = match session.resolve_any(&id.group, "v1alpha1", &id.kind).await {
        Ok(Some(resource)) => session.watch_one(&resource, id, ("", Arc::new(|_, _| {}))).await.map(Some),
        other => other.map(|_| None),
    };
    let theirs = match watch.clone().and_then(|watch| watch.map_or(Ok(None), |watch| watch.get(id))) {
        Ok(Some(Listed::Present(companion))) => companion.verdict.clone(),
        Ok(_) => unsettled(Readiness::NotReady, "it does not exist yet"),
        Err(trouble) => unsettled(Readiness::Unknown, trouble.message),
    };
    let verdict = match live.verdict.passes() && !theirs.passes() {
        true => Verdict { message: format!("{id}: {}", theirs.message), ..theirs },
        false => live.verdict.clone(),
    };
    (watch.ok().flatten(), verdict)
}

/// When each object was applied in one turn. What an earlier operator applied counts from this one's start.
pub struct Grace {
    began: Instant,
    applied: HashMap<ObjectId, Instant>,
}

impl Grace {
    pub fn new() -> Self {
        Self { began: Instant::now(), applied: HashMap::new() }
    }

    pub fn applied(&mut self, id: &ObjectId) {
        self.applied.insert(id.clone(), Instant::now());
    }

    /// Keeps the silent objects of this revision unsettled while their controllers may yet speak. Returns until when.
    pub fn hold(&self, observed: &mut Observed, revision: u64) -> Option<Instant> {
        let mut next = None;
        for (id, sight) in &mut observed.sights {
            let Sight::Present(live) = sight else { continue };
            let until = *self.applied.get(id).unwrap_or(&self.began) + GRACE;
            let reports = observed.resources.get(id).is_some_and(|resource| resource.has_status());
            if live.verdict.silent && reports && live.revision == Some(revision) && Instant::now() < until {
                Arc::make_mut(live).verdict = unsettled(Readiness::Ready, "its controller has not reported on it yet");
                next = crate::wake::earliest([next, Some(until)]);
            }
        }
        next
    }
}
