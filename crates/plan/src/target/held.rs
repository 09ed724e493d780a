//! Which versions of which objects a cluster holds. The statuses of policies and overrides are counted from it.

use tranche_api::fingerprint;

use super::{
    applying::as_wanted,
    facts::TargetFacts,
    objects::{ObjectState, Wanted},
};

/// The fingerprint of each object that a cluster holds for a rollout, and whether it is ready. It is kept in memory only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Held(Vec<(u64, bool)>);

impl Held {
    /// `None` if the member cannot be seen.
    pub(super) fn new(facts: &TargetFacts, dormant: &[&Wanted]) -> Option<Self> {
        facts.member.ok()?;
        let recorded =
            facts.inventory.0.iter().filter_map(|entry| match (&entry.finished, facts.state_of(&entry.id)) {
                (Some(digest), _) => Some((fingerprint(digest), entry.failure.is_none())),
                (None, ObjectState::Present(live)) if facts.owns(live) => {
                    Some((fingerprint(live.digest.as_ref()?), live.verdict.passes()))
                }
                _ => None,
            });
        let wanted = facts
            .wanted
            .unwrap_or_default()
            .iter()
            .flat_map(|policy| policy.objects.iter().map(move |it| (policy, it)));
        let wanted =
            wanted.filter_map(|(policy, it)| Some((fingerprint(&it.digest), as_wanted(facts, policy.inform, it)?)));
        let mut all: Vec<_> =
            recorded.chain(wanted).chain(dormant.iter().map(|it| (fingerprint(&it.digest), true))).collect();
        all.sort_unstable();
        all.dedup_by_key(|(fingerprint, _)| *fingerprint);
        Some(Self(all))
    }

    /// Whether the object with this fingerprint is ready; `None` if the cluster does not hold it.
    pub(crate) fn get(&self, fingerprint: u64) -> Option<bool> {
        self.0.binary_search_by_key(&fingerprint, |(held, _)| *held).ok().map(|index| self.0[index].1)
    }
}
