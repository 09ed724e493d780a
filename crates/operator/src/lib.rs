//! The controllers of tranche.
