# Flux's notification-controller.

# From v1beta3 these kinds have no status. Only older controllers report Ready.
- apiVersion: notification.toolkit.fluxcd.io/v1beta3
  kind: [Alert, Provider]
  ready: |-
    !has(self.status) || !self.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status != 'True')
  stale: self.status.conditions.exists(c, c.type == 'Ready' && c.observedGeneration < self.metadata.generation)

- apiVersion: notification.toolkit.fluxcd.io/v1
  kind: Receiver
  sameAs: kustomize.toolkit.fluxcd.io/Kustomization
