//! Why a cluster was given its pin.
//!
//! The stored pin spreads this over six fields, and uses zero for "none". The planner reads and writes those fields only
//! through [`PinRole`], which cannot say, for example, that a rollback's turn is a canary.

use std::num::NonZeroU32;

use tranche_api::{Pin, Undone};

#[derive(Clone, Copy)]
pub enum PinRole<'a> {
    Batch(BatchSlot<'a>),
    /// The turn takes this off the cluster.
    Rollback(&'a Undone),
    /// The cluster joined a stopped rollout, and got the stable revision.
    Join,
    /// The cluster had no turn. Its pin was moved to a newer revision that gives it the same objects.
    Renumbered,
}

#[derive(Clone, Copy)]
pub struct BatchSlot<'a> {
    /// Counted from 1.
    pub number: u32,
    /// How many clusters the batch was to have. `None` for a batch of retries, which is never filled up with other clusters.
    pub size: Option<NonZeroU32>,
    pub canary: bool,
    pub stage: Option<&'a str>,
}

impl<'a> PinRole<'a> {
    pub fn new(pin: &'a Pin) -> Self {
        match (&pin.rolls_back, pin.joins, pin.batch) {
            (Some(undone), ..) => Self::Rollback(undone),
            (None, true, _) => Self::Join,
            (None, false, 0) => Self::Renumbered,
            (None, false, number) => Self::Batch(BatchSlot {
                number,
                size: NonZeroU32::new(pin.batch_size),
                canary: pin.canary,
                stage: pin.stage.as_deref(),
            }),
        }
    }

    /// Gives this role to a pin that has none yet.
    pub fn store(self, pin: Pin) -> Pin {
        match self {
            Self::Batch(BatchSlot { number, size, canary, stage }) => Pin {
                batch: number,
                batch_size: size.map_or(0, NonZeroU32::get),
                canary,
                stage: stage.map(str::to_owned),
                ..pin
            },
            Self::Rollback(undone) => Pin { rolls_back: Some(undone.clone()), ..pin },
            Self::Join => Pin { joins: true, ..pin },
            Self::Renumbered => pin,
        }
    }

    pub fn batch(self) -> Option<BatchSlot<'a>> {
        if let Self::Batch(slot) = self { Some(slot) } else { None }
    }

    /// Whether the turn gave the cluster a revision that had already succeeded.
    pub fn gives_stable(self) -> bool {
        match self {
            Self::Rollback(_) | Self::Join => true,
            Self::Batch(_) | Self::Renumbered => false,
        }
    }
}

/// The batch of this revision's run in which a pin was given, if it was given in one.
pub fn batch_in_run(pin: &Pin, revision: u64) -> Option<BatchSlot<'_>> {
    PinRole::new(pin).batch().filter(|_| pin.revision == revision)
}

pub fn is_in_run(pin: &Pin, revision: u64) -> bool {
    batch_in_run(pin, revision).is_some()
}
