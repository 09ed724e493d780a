//! The clusters of a run, one row each, and what follows from the rows alone: their health, their batches, and the order of a
//! rollback.

pub mod health;
pub mod joiners;
pub mod queues;
pub mod rollback;
pub mod room;
pub mod row;
pub mod schedule;
pub mod slots;
pub mod stable;
pub mod table;
