//! The writes that a member has refused in one turn, and has not taken since.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{ObjectId, Pin, Tier, Trouble};

use super::Write;

/// An API server judges by caches, which take a moment to learn of a new quota or a deleted webhook.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(3);

/// What one turn remembers of refusals. A restart loses it, at the cost of being refused again.
#[derive(Debug, Default)]
pub struct Refusals {
    /// Oldest first.
    all: Vec<(ObjectId, Trouble)>,
    lagging_until: Timestamp,
}

impl Refusals {
    /// Takes note of a refusal. Only a rollback goes on past one, and so has several.
    pub fn refused(&mut self, pin: &Pin, id: &ObjectId, mut trouble: Trouble, now: Timestamp) {
        trouble.lasting &= trouble.hindrance.is_none() || now >= self.lagging_until;
        self.all.retain(|(other, _)| other != id && pin.goes_back());
        self.all.push((id.clone(), trouble));
    }

    /// Takes note of a write that the member has taken. It may have mended any other, which must be tried again to tell.
    pub fn taken(&mut self, write: &Write, now: Timestamp) {
        let id = write.id();
        self.all.retain(|(other, _)| other != id);
        self.all.iter_mut().for_each(|(_, trouble)| trouble.lasting = false);
        let is_consulted = id.tier() == Tier::Extensions || (id.tier() == Tier::Configuration && id.rank() == 0);
        if is_consulted || matches!(write, Write::Delete(..)) {
            self.lagging_until = now.checked_add(CACHE_LAG).unwrap_or(now);
        }
    }

    /// The last refusal.
    pub fn last(&self) -> Option<&(ObjectId, Trouble)> {
        self.all.last()
    }

    /// Those before it, oldest first.
    pub fn earlier(&self) -> &[(ObjectId, Trouble)] {
        self.all.split_last().map_or(&[], |(_, earlier)| earlier)
    }
}
