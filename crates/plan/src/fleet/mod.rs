//! What holds across rollouts: freezes and budgets.
//!
//! Each rollout decides by itself, so two may want the last place of a budget in the same instant. The [`BudgetLedger`] settles that:
//!
//! ```text
//! BudgetLedger::load ─► rollout::next ─► BudgetLedger::claim ─► the pins are written ─► BudgetLedger::release
//!                       ▲               │ the places have gone meanwhile
//!                       └───────────────┘
//! ```
//!
//! A claim counts from before its pin is written until the pin can be read. So the ledger holds nothing that a restart needs.

pub(crate) mod budget_status;
mod freeze_status;
pub(crate) mod freezes;
mod ledger;
pub(crate) mod load;
pub(crate) mod places;

pub use self::{
    budget_status::{budget_event, budget_status},
    freeze_status::{freeze_event, freeze_status, turns_under_way},
    freezes::{TargetFreeze, holds_change},
    ledger::{BudgetClaim, BudgetLedger, FleetView},
    load::{Load, Waiter, may_disrupt},
    places::covers,
};
