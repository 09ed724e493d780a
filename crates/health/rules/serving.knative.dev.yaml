# Knative Serving. Ready is unknown during work, and false after a fault. A Revision that is scaled to zero stays Ready.

# The last ready Revision serves until the next is ready. A failed Revision can recover, so it is not final.
- apiVersion: serving.knative.dev/v1
  kind: [Configuration, Service]
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  progressing: |-
    has(self.status.latestReadyRevisionName)
    && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'Unknown')
  degraded: |-
    has(self.status.latestReadyRevisionName)
    && !self.status.conditions.exists(c, c.type == 'RoutesReady' && c.status == 'False')

- apiVersion: serving.knative.dev/v1
  kind: [DomainMapping, Revision, Route]
  sameAs: eventing.knative.dev/Broker
