//! Several rollouts on one fleet, under freezes and budgets.
//!
//! A rollout's pass is cut into steps: it plans, it claims its places, and it makes each write. The steps of all the rollouts
//! interleave at random, and the operator can be killed between any two.

mod passes;
mod random;
mod rules;
mod stories;
mod turns;
mod world;
