apiVersion: v2
name: tranche
description: Rolls a change across a fleet of Kubernetes clusters without breaking the fleet
type: application
version: 0.5.0
appVersion: 0.5.0
keywords: [fleet, multi-cluster, rollout, gitops]
