# Objects of any group that are known by their fields. These entries are tried after those of the object's own group.

# Crossplane's managed resources have forProvider. Composite resources and claims have one of the other fields, by
# default or from their first reconcile. Ready is about the external resource, and Synced is about the last attempt to
# change it. Providers do not all keep Ready's generation up to date.
- apiVersion: '*/*'
  kind: '*'
  when:
    /spec/forProvider: '*'
    /spec/compositeDeletePolicy: '*'
    /spec/compositionUpdatePolicy: '*'
    /spec/crossplane/compositionRef: '*'
    /spec/crossplane/compositionUpdatePolicy: '*'
  pausedBy:
    /metadata/annotations/crossplane.io~1paused: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.conditions.exists(c,
      c.type in ['Synced', 'LastAsyncOperation', 'AsyncOperation'] && c.status == 'False')
  progressing: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && self.status.conditions.all(c, !(c.type in ['Synced', 'LastAsyncOperation']) || c.status != 'False'
      || c.reason == 'ReconcilePaused')
  degraded: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  stale: self.status.conditions.exists(c, c.type == 'Synced' && c.observedGeneration < self.metadata.generation)
  message: |-
    self.status.conditions.filter(c, c.type in ['Synced', 'LastAsyncOperation', 'AsyncOperation', 'Ready']
      && c.status != 'True')
