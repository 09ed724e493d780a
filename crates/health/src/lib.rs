//! Judges the readiness of Kubernetes objects.
