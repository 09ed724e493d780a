//! A local fleet of real Kubernetes control planes.
