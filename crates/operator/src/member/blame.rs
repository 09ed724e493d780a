//! Finding the override behind a member's refusal, by asking the member.
//!
//! A refusal need not name a field: a webhook's, or one of a bad quantity, does not. So the overrides are taken off one
//! by one, last first, in dry runs. The one without which the refusal changes or goes is the cause.

use serde_json::Value;
use tranche_api::{Failure, ObjectId, Reason, some_names};
use tranche_delivery::{CallError, Desired, Session, Writer};
use tranche_render::{Content, Object, Target};

/// An object, as one turn would write it. `manifest` is its [`Object::whole_manifest`].
pub fn desired<'a>(object: &'a Object, manifest: &'a Value, writer: Writer<'a>) -> Desired<'a> {
    let Object { digest, sensitive, treatment, replace, retain, .. } = object;
    Desired {
        manifest,
        digest,
        sensitive: *sensitive,
        treatment: *treatment,
        replace: *replace,
        retain: (!retain.is_empty())
            .then_some((retain, |manifest, live, paths| tranche_health::retain(manifest, live, paths, true))),
        writer,
    }
}

/// What a refused object was rendered from.
#[derive(Clone, Copy)]
pub struct RenderOrigin<'a> {
    pub content: &'a Content,
    pub target: Target<'a>,
    pub writer: Writer<'a>,
}

/// The failure for the refusal of `object`, which the member knows as `id`.
pub async fn explain(
    session: &Session,
    origin: RenderOrigin<'_>,
    (id, object): (&ObjectId, &Object),
    refusal: Failure,
) -> Failure {
    let is_it = |layers: &Vec<tranche_render::Layer>| {
        layers.last().and_then(|last| last.object.as_ref()).is_some_and(|last| last.digest == object.digest)
    };
    let verdict = refusal.reason == Reason::Rejected && refusal.lasting;
    let explain = || tokio::task::block_in_place(|| origin.content.explain(origin.target).find(is_it));
    let layers = verdict.then(explain).flatten().unwrap_or_default();
    for (without, with) in layers.iter().zip(layers.iter().skip(1)).rev().filter(|(_, with)| !with.paths.is_empty()) {
        let (Some(earlier), Some(name)) = (&without.object, &with.override_) else { continue };
        match dry_run(session, earlier, origin.writer).await {
            Some(other) if other.message == refusal.message => {}
            // The member has stopped answering. The next try asks again.
            Some(other) if !other.lasting => break,
            _ => {
                let message = format!("{} (the override changes {})", refusal.message, some_names(&with.paths));
                return Failure { message, ..refusal }.about(id).by_override(name);
            }
        }
    }
    refusal.about(id)
}

async fn dry_run(session: &Session, object: &Object, writer: Writer<'_>) -> Option<Failure> {
    let resource = match session.resolve(&object.id.group, &object.version, &object.id.kind).await {
        Ok(resource) => resource?,
        Err(failure) => return Some(failure),
    };
    match session
        .dry_run(&resource, &resource.identify(&object.id), &desired(object, &object.whole_manifest(), writer))
        .await
    {
        Err(CallError::Trouble(failure)) => Some(failure),
        Ok(()) | Err(CallError::Changed) => None,
    }
}
