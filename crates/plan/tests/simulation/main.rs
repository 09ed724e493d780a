//! Both planners, run against a model of a hub and its members with a clock of its own.
//!
//! The loops run only when something that they read has changed, or at the time that they asked for, in a seeded random
//! order. So a wait that nothing would end shows as a run that does not finish. The files of rules judge every write.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod agent;
mod executor;
mod fleet;
mod gate_stories;
mod gates;
mod hold_rules;
mod hold_stories;
mod journal;
mod judge;
mod loops;
mod member;
mod notifier;
mod operator;
mod pulling;
mod pulling_stories;
mod random;
mod reach_stories;
mod record_rules;
mod recovery_stories;
mod release;
mod removal_stories;
mod rollback_rules;
mod rollback_stories;
mod rules;
mod several;
mod stored_stories;
mod stories;
mod strategy_rules;
mod strategy_stories;
mod upgrade_stories;
