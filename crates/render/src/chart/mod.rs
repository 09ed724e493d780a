//! A policy's Helm chart. This crate runs no program: it says what `helm` must be asked for a cluster, as a [`job::ChartJob`], and
//! looks the answer up among the [`renders::ChartRenders`]. Until that is there, the cluster's render is pending.

mod decoy;
mod generated;
pub mod job;
pub mod release;
pub mod render;
pub mod renders;
