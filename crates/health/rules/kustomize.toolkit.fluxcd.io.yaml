# Flux's kustomize-controller. Flux's other controllers use the same conditions, so their files refer to this entry.

# Each routine reconcile makes Ready unknown, and false on the objects that depend on this one.
# status.observedGeneration is -1 until a first success, and may stay old while a new spec fails.
- apiVersion: kustomize.toolkit.fluxcd.io/v1
  kind: Kustomization
  failed: self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
  progressing: |-
    self.status.?observedGeneration.orValue(1) > 0
    && self.status.conditions.exists(c, c.type == 'Ready' && (c.status != 'False' || c.reason == 'DependencyNotReady'))
  stale: |-
    self.status.conditions.exists(c, c.type in ['Ready', 'Stalled'] && c.observedGeneration < self.metadata.generation)
    || self.status.observedGeneration < self.metadata.generation
      && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    || self.status.observedGeneration < self.metadata.generation
      && self.status.conditions.exists(c, c.type == 'Stalled' && !has(c.observedGeneration))
  message: |-
    [self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True'),
     self.status.conditions.filter(c, c.type == 'Stalled' && c.status == 'True'),
     self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
       ? self.status.conditions.filter(c, c.type == 'Reconciling' && c.status == 'True') : []]
