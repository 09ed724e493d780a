//! The writes that a member has refused in one turn, and has not taken since.

use jiff::{SignedDuration, Timestamp};
use tranche_api::{Failure, Hindrance, ObjectId, Pin, Tier};

use super::step::Write;

/// An API server judges by caches, which take a moment to learn of a new quota or a deleted webhook.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(3);

/// What one turn remembers of refusals. A restart loses it, at the cost of being refused again.
#[derive(Debug, Default)]
pub struct Refusals {
    /// Oldest first.
    all: Vec<(ObjectId, Failure)>,
    lagging_until: Timestamp,
}

impl Refusals {
    /// Takes note of a refusal. A rollback goes on past one, and so has several. Any other turn may try to change the webhook
    /// that refused it; if that is refused too, both are kept, or it would try each in turn without a rest.
    pub fn refused(&mut self, pin: &Pin, id: &ObjectId, mut failure: Failure, now: Timestamp) {
        failure.lasting &= failure.hindrance.is_none() || now >= self.lagging_until;
        let led_here =
            |earlier: &Failure| id.tier() == Tier::Extensions && earlier.hindrance == Some(Hindrance::Admission);
        self.all.retain(|(other, earlier)| other != id && (pin.goes_back() || led_here(earlier)));
        self.all.push((id.clone(), failure));
    }

    /// Takes note of a write that the member has taken. It may have fixed any other, which must be tried again to tell.
    pub fn taken(&mut self, write: &Write, now: Timestamp) {
        let id = write.id();
        self.all.retain(|(other, _)| other != id);
        self.all.iter_mut().for_each(|(_, failure)| failure.lasting = false);
        let is_consulted = id.tier() == Tier::Extensions || (id.tier() == Tier::Configuration && id.rank() == 0);
        if is_consulted || matches!(write, Write::Delete(..)) {
            self.lagging_until = now.checked_add(CACHE_LAG).unwrap_or(now);
        }
    }

    /// The last refusal.
    pub fn last(&self) -> Option<&(ObjectId, Failure)> {
        self.all.last()
    }

    /// Those before it, oldest first.
    pub fn earlier(&self) -> &[(ObjectId, Failure)] {
        self.all.split_last().map_or(&[], |(_, earlier)| earlier)
    }
}
