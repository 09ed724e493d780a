# Crossplane's composition engine. Managed resources, composite resources and claims are in shapes.yaml.

# Only a definition with claims is ever Offered.
- apiVersion: apiextensions.crossplane.io/v1
  kind: CompositeResourceDefinition
  pausedBy:
    /metadata/annotations/crossplane.io~1paused: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type == 'Established' && c.status == 'True')
    && (!has(self.spec.claimNames) || self.status.conditions.exists(c, c.type == 'Offered' && c.status == 'True'))
  stale: |-
    self.status.conditions.exists(c, c.type == 'Established' && c.observedGeneration < self.metadata.generation)
  message: self.status.conditions.filter(c, c.type in ['Established', 'Offered'] && c.status != 'True')

# Only Crossplane 2 checks the pipeline.
- apiVersion: apiextensions.crossplane.io/v1
  kind: CompositionRevision
  ready: |-
    !has(self.status) || !self.status.?conditions.orValue([]).exists(c,
      c.type == 'ValidPipeline' && c.status == 'False')
  message: self.status.conditions.filter(c, c.type == 'ValidPipeline' && c.status != 'True')

- apiVersion: apiextensions.crossplane.io/v1
  kind: [Composition, EnvironmentConfig]
  ready: 'true'
