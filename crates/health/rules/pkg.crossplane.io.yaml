# Crossplane's package manager.

# currentIdentifier is the package that the status is about. With manual activation, an inactive revision is what was
# asked for.
- apiVersion: pkg.crossplane.io/v1
  kind: [Configuration, Function, Provider]
  pausedBy:
    /metadata/annotations/crossplane.io~1paused: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type == 'Healthy' && c.status == 'True')
    && self.status.conditions.exists(c, c.type == 'Installed' && (c.status == 'True'
      || c.reason == 'InactivePackageRevision' && self.spec.revisionActivationPolicy == 'Manual'))
  stale: |-
    self.status.conditions.exists(c, c.type == 'Installed' && c.status == 'True')
    && (self.status.currentIdentifier != self.spec['package']
      || self.status.conditions.exists(c, c.type == 'Installed' && c.observedGeneration < self.metadata.generation))
  message: self.status.conditions.filter(c, c.type in ['Installed', 'Healthy'] && c.status != 'True')

# Crossplane 2 splits Healthy in two. A Configuration has no runtime, and an inactive revision runs nothing.
- apiVersion: pkg.crossplane.io/v1
  kind: [ConfigurationRevision, FunctionRevision, ProviderRevision]
  pausedBy:
    /metadata/annotations/crossplane.io~1paused: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type in ['Healthy', 'RevisionHealthy'] && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'RevisionHealthy' && c.status != 'True')
    && (self.kind == 'ConfigurationRevision' || self.spec.desiredState == 'Inactive'
      || !self.status.conditions.exists(c, c.type == 'RevisionHealthy')
      || self.status.conditions.exists(c, c.type == 'RuntimeHealthy' && c.status == 'True'))
  message: |-
    self.status.conditions.filter(c, c.type in ['Healthy', 'RevisionHealthy', 'RuntimeHealthy'] && c.status != 'True')

- apiVersion: pkg.crossplane.io/v1beta1
  kind: [ControllerConfig, DeploymentRuntimeConfig, ImageConfig]
  ready: 'true'
