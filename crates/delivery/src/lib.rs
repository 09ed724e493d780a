//! Applies, watches and removes objects on one member cluster.
