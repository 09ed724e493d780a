//! Objects as documents: tranche's marks on them, who manages which field, and what is kept of a live one. Nothing here makes a call.

pub mod adoption;
pub mod defaults;
pub mod desired;
pub mod inspectors;
pub mod leftovers;
pub mod live;
pub mod managers;
