# Cluster API's add-ons.

# It has no condition while it selects no cluster.
- apiVersion: addons.cluster.x-k8s.io/v1beta2
  kind: ClusterResourceSet
  ready: |-
    !has(self.status) || !self.status.?conditions.orValue([]).exists(c,
      c.type == 'ResourcesApplied' && c.status != 'True')
  message: self.status.conditions.filter(c, c.type == 'ResourcesApplied' && c.status != 'True')
