//! Decides what a tranche rollout, and each of its clusters, does next.
