//! Changes of version: a platform's upgrade, and the approval of an operator's.

use semver::Version;
use tranche_api::{LiveObject, Reason, Treatment, Trouble, Update, Upgrade, marks};

use super::{Facts, Sight, Step, Wanted, WantedPolicy, Write};

/// Why a ClusterVersion may not be written: it would be deleted, or go back. A revert in Git, a repair and a cluster that
/// joins with a newer release would all ask for that.
pub fn refusal(object: &Wanted, live: &LiveObject) -> Option<Trouble> {
    let message = match (live.verdict.update.as_deref(), &object.release) {
        _ if !object.id.is_cluster_version() => return None,
        _ if object.treatment == Treatment::Absent => "it is never deleted".to_owned(),
        (Some(Update::Platform { begun, .. }), Some(release))
            if Version::parse(release).ok()?.cmp_precedence(&Version::parse(begun).ok()?).is_lt() =>
        {
            format!("the cluster has gone on to {begun}, and is never taken back to {release}")
        }
        _ => return None,
    };
    Some(Trouble::lasting(Reason::Rejected, message).about(&object.id))
}

/// The upgrade as the member reports it, or else as it last did.
pub fn upgrade(facts: &Facts) -> Option<Upgrade> {
    let last = facts.status.upgrade.as_ref();
    let Ok(sights) = facts.member else { return last.cloned() };
    let (_, sight) = sights.iter().find(|(id, _)| id.is_cluster_version())?;
    let Sight::Present(live) = sight else { return last.cloned() };
    let Update::Platform { upgrade, .. } = live.verdict.update.as_deref()? else { return None };
    // OpenShift counts from nothing again after each restart, and gives no figure while it reports a fault.
    let reached = last.filter(|last| last.to == upgrade.to && last.percent < 100).map_or(0, |last| last.percent);
    Some(Upgrade { percent: upgrade.percent.max(reached), ..upgrade.clone() })
}

/// Whether the policy that is under way restarts nodes.
pub fn reboots(facts: &Facts, passed: &[String]) -> bool {
    let under_way = facts.wanted.unwrap_or_default().iter().find(|policy| !passed.contains(&policy.digest));
    under_way.is_some_and(|policy| policy.objects.iter().any(|object| object.id.reboots()))
}

/// What losing the member means while it restarts. An API server that is starting may refuse sound credentials.
pub fn waited_out(facts: &Facts, trouble: Trouble) -> Trouble {
    match trouble.reason {
        Reason::Unreachable | Reason::Forbidden if facts.member.is_err() || facts.refusal.is_none() => Trouble {
            message: format!("{}. It may be restarting, and is waited for until its timeout", trouble.message),
            lasting: false,
            ..trouble
        },
        _ => trouble,
    }
}

/// The step that approves the InstallPlan of one of these objects, which have all been applied.
pub fn approval(facts: &Facts, wanted: &[WantedPolicy], objects: &[&Wanted]) -> Option<(Step, Trouble)> {
    let offer = |object: &Wanted| {
        let Sight::Present(live) = facts.sight(&object.id) else { return None };
        let Update::Offered { plan, csv } = live.verdict.update.as_deref()? else { return None };
        Some((live, plan, csv))
    };
    let (object, (live, plan, csv)) = objects
        .iter()
        .filter(|_| !facts.has_passed())
        .find_map(|object| Some((object, offer(object).filter(|(_, _, csv)| object.release.as_ref() == Some(csv))?)))?;
    let passing = |message: String| Trouble::passing(Reason::NotReady, message).about(&object.id);
    let neighbours =
        wanted.iter().flat_map(|policy| &policy.objects).filter(|it| it.id.namespace == object.id.namespace);
    let mut unapproved = neighbours.filter_map(|other| {
        let (_, its_plan, its_csv) = offer(other)?;
        (its_plan == plan && other.release.as_ref()? != its_csv).then_some((&other.id, its_csv))
    });
    Some(match (facts.pause(live), unapproved.next()) {
        (Some(pause), _) => (Step::Rest, pause.about(&object.id)),
        (_, Some((other, theirs))) => {
            let annotation = marks::APPROVE_CSV;
            let why = format!("it would also install {theirs}, which the {annotation} of {other} does not name");
            (Step::Rest, passing(format!("InstallPlan {plan} is not approved: {why}")))
        }
        (None, None) => (
            Step::Write(vec![Write::Approve { id: object.id.clone(), plan: plan.clone(), csv: csv.clone() }]),
            facts.refusal_of(&object.id).unwrap_or_else(|| passing(format!("InstallPlan {plan} is being approved"))),
        ),
    })
}
