//! Which of a policy's Helm hooks a turn runs. As in Helm, that depends on whether the policy is being installed, upgraded or
//! rolled back on this cluster. A hook that is not due is left as it is: not applied, waited for, repaired or removed.

use std::collections::HashSet;

use tranche_api::{ObjectId, Tier, Treatment};

use super::{
    facts::TargetFacts,
    objects::{ObjectState, Wanted, WantedPolicy},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Install,
    Upgrade {
        is_taken_over: bool,
    },
    Rollback {
        is_taken_over: bool,
    },
    /// The policy does not change, or is only looked at.
    None,
}

/// Whether it is there only on some occasions. A hook for both that is no Job is an object like any other.
pub fn is_occasional(object: &Wanted) -> bool {
    object.hook.is_some_and(|hook| hook.on_install != hook.on_upgrade || object.id.is_job())
}

/// Whether [`due`] may differ from the policy.
pub fn matter(policy: &WantedPolicy) -> bool {
    policy.objects.iter().any(|object| object.hook.is_some() || (policy.inform && object.expires))
}

/// The policy with only the objects that this turn wants, in their order on this occasion.
pub fn due(facts: &TargetFacts, policy: &WantedPolicy) -> WantedPolicy {
    let (occasion, mut policy) = (occasion(facts, policy), policy.clone());
    let is_due = |object: &Wanted| match (object.hook.filter(|_| is_occasional(object)), occasion) {
        // A Job that expires has done its work when it is gone.
        (None, _) => {
            !(policy.inform
                && object.expires
                && !facts.pin.rules.is_first()
                && *facts.state_of(&object.id) == ObjectState::Absent)
        }
        (Some(hook), Occasion::Install) => hook.on_install && (hook.on_upgrade || !is_in_use(facts, object)),
        // What the install made may be gone, and the workload needs it all the same.
        (Some(hook), Occasion::Upgrade { is_taken_over: true } | Occasion::Rollback { is_taken_over: true })
            if !hook.on_upgrade && !object.id.is_job() =>
        {
            !is_in_use(facts, object)
        }
        (Some(hook), Occasion::Upgrade { .. }) => hook.on_upgrade,
        (Some(hook), Occasion::Rollback { .. }) => hook.on_upgrade && !object.id.is_job(),
        (Some(_), Occasion::None) => false,
    };
    policy.objects.retain(is_due);
    if occasion == Occasion::Install && policy.objects.iter().any(|object| object.install_wave != object.wave) {
        policy.objects.iter_mut().for_each(|object| object.wave = object.install_wave);
        policy.objects.sort_by_key(|object| (object.wave, object.id.tier()));
    }
    policy
}

/// The hooks of `pinned` that are not in `wanted`.
pub fn dormant<'a>(wanted: &[WantedPolicy], pinned: &'a [WantedPolicy]) -> Vec<&'a Wanted> {
    let policies = pinned.iter().filter(|policy| matter(policy));
    let pairs = policies.filter_map(|all| Some((all, wanted.iter().find(|due| due.name == all.name)?)));
    let left_out = |(all, due): (&'a WantedPolicy, &WantedPolicy)| {
        let due: HashSet<&ObjectId> = due.objects.iter().map(|object| &object.id).collect();
        all.objects.iter().filter(|object| !due.contains(&object.id)).collect::<Vec<_>>()
    };
    pairs.flat_map(left_out).collect()
}

/// Whether it holds values that were made at an earlier try, such as a password, which something may have used since.
fn is_in_use(facts: &TargetFacts, object: &Wanted) -> bool {
    (object.id.is("", "Secret") || object.id.is("", "ConfigMap"))
        && matches!(facts.state_of(&object.id), ObjectState::Present(live) if live.digest.as_ref() != Some(&object.digest))
}

fn occasion(facts: &TargetFacts, policy: &WantedPolicy) -> Occasion {
    let passed = || facts.earlier.iter().filter(|earlier| earlier.passed).map(|earlier| &earlier.policy);
    let is_unchanged = facts
        .earlier
        .iter()
        .find(|it| it.policy.name == policy.name)
        .is_some_and(|it| it.passed && it.policy.digest == policy.digest);
    if policy.inform || is_unchanged || facts.has_passed() || facts.status.passed.contains(&policy.digest) {
        return Occasion::None;
    }
    let is_main =
        |it: &&Wanted| it.hook.is_none() && it.id.tier() == Tier::Rest && matches!(it.treatment, Treatment::Own(_));
    let main: Vec<_> = policy.objects.iter().filter(is_main).map(|object| &object.id).collect();
    let was_renamed = || passed().flat_map(|earlier| &earlier.objects).any(|object| main.contains(&&object.id));
    let stable = facts.pin.stable.as_ref().filter(|_| facts.pin.rolls_back.is_none() && !facts.pin.joins);
    let is_known = passed().any(|earlier| earlier.name == policy.name)
        || stable.is_some_and(|stable| stable.policies.contains(&policy.name))
        || was_renamed();
    // Helm itself or another rollout has installed it. A Service that happens to be there shows no such thing.
    let was_there = |id: &&ObjectId| matches!(facts.state_of(id), ObjectState::Present(live) if live.inherited.is_some() || !live.created || !facts.owns(live));
    let is_taken_over = main.iter().filter(|id| id.may_run_a_controller()).any(was_there)
        || (!main.is_empty() && main.iter().all(was_there));
    match (is_known || is_taken_over, facts.pin.goes_back()) {
        (false, _) => Occasion::Install,
        (true, false) => Occasion::Upgrade { is_taken_over: !is_known },
        (true, true) => Occasion::Rollback { is_taken_over: !is_known },
    }
}
