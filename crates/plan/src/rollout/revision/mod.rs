//! Which revision is current, and when the inputs need a new one. A revision is a numbered copy of a rollout's policies and
//! overrides, and each run rolls one out.

pub mod change;
pub mod draft;
pub mod head;
pub mod hold;
pub mod withheld;
