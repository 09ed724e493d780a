//! Changes of version: a platform's upgrade, and the approval of an operator's.

use std::cmp::Ordering;

use semver::Version;
use tranche_api::{Failure, LiveObject, Reason, Treatment, Update, Upgrade};

use super::{
    facts::TargetFacts,
    messages,
    objects::{ObjectState, Wanted, WantedPolicy},
    step::{Approval, Step, Write},
};

/// How the release that a ClusterVersion asks for compares with the newest that the cluster has begun.
fn compare<'a>(object: &'a Wanted, live: &'a LiveObject) -> Option<(Ordering, &'a str, &'a str)> {
    let (Update::Platform { begun, .. }, release) = (live.verdict.update.as_deref()?, object.release.as_ref()?) else {
        return None;
    };
    Some((Version::parse(release).ok()?.cmp_precedence(&Version::parse(begun).ok()?), release, begun))
}

/// Why a ClusterVersion may not be written: it would be deleted, or go back, as after a revert in Git or on a cluster
/// that joins with a newer release.
pub fn refusal(object: &Wanted, live: &LiveObject) -> Option<Failure> {
    let message = match compare(object, live) {
        _ if object.id.is_cluster_version() && object.treatment == Treatment::Absent => {
            messages::NEVER_DELETED.to_owned()
        }
        Some((Ordering::Less, release, begun)) if live.digest.as_ref() != Some(&object.digest) => {
            messages::no_downgrade(&begun, &release)
        }
        _ => return None,
    };
    Some(Failure::permanent(Reason::Rejected, message).about(&object.id))
}

/// Whether someone has withdrawn the upgrade, so that the cluster is at rest below the wanted release.
pub fn is_withdrawn(object: &Wanted, live: &LiveObject) -> bool {
    compare(object, live).is_some_and(|(order, ..)| order.is_gt()) && live.verdict.passes()
}

/// The upgrade as the member reports it, or else as it last did.
pub fn upgrade(facts: &TargetFacts) -> Option<Upgrade> {
    let last = facts.status.upgrade.as_ref();
    let Ok(object_states) = facts.member else { return last.cloned() };
    let (_, object_state) = object_states.iter().find(|(id, _)| id.is_cluster_version())?;
    let ObjectState::Present(live) = object_state else { return last.cloned() };
    let Update::Platform { upgrade, .. } = live.verdict.update.as_deref()? else { return None };
    // OpenShift counts from nothing again after each restart, and gives no figure while it reports a fault.
    let reached = last.filter(|last| last.to == upgrade.to && last.percent < 100).map_or(0, |last| last.percent);
    Some(Upgrade { percent: upgrade.percent.max(reached), ..upgrade.clone() })
}

/// Whether the policy that is under way restarts nodes.
pub fn reboots(facts: &TargetFacts, passed: &[String]) -> bool {
    let under_way = facts.wanted.unwrap_or_default().iter().find(|policy| !passed.contains(&policy.digest));
    under_way.is_some_and(|policy| policy.objects.iter().any(|object| object.id.reboots()))
}

/// What losing the member means while it restarts. An API server that is starting may refuse sound credentials.
pub fn waited_out(facts: &TargetFacts, failure: Failure) -> Failure {
    let is_lost = matches!(failure.reason, Reason::Unreachable | Reason::Forbidden);
    if !is_lost || (facts.member.is_ok() && facts.refusal.is_some()) {
        return failure;
    }
    let message = messages::may_be_restarting(&failure.message);
    Failure { message, lasting: false, ..failure }
}

/// The step that approves the InstallPlan of one of these objects, which have all been applied.
pub fn approval(facts: &TargetFacts, wanted: &[WantedPolicy], objects: &[&Wanted]) -> Option<(Step, Failure)> {
    let (id, live, plan, csv) = objects.iter().filter(|_| !facts.has_passed()).find_map(|object| {
        let ObjectState::Present(live) = facts.state_of(&object.id) else { return None };
        let Update::Offered { plan, csv } = live.verdict.update.as_deref()? else { return None };
        (object.release.as_ref() == Some(csv)).then_some((&object.id, live, plan, csv))
    })?;
    if let Some(pause) = facts.pause(live) {
        return Some((Step::Rest, pause.about(id)));
    }
    let neighbours = wanted.iter().flat_map(|policy| &policy.objects).filter(|it| it.id.namespace == id.namespace);
    let approved = neighbours.filter_map(|it| it.release.clone()).collect();
    let approval = Approval { plan: plan.clone(), csv: csv.clone(), approved };
    let approving = || Failure::transient(Reason::NotReady, messages::plan_being_approved(&plan)).about(id);
    Some((Step::Write(vec![Write::Approve(id.clone(), approval)]), facts.refusal_of(id).unwrap_or_else(approving)))
}
