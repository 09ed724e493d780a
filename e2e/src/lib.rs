//! Scenarios and benchmarks that drive the built binary from outside.
