# Cluster API's kubeadm control plane. status.version is the lowest version among its machines.

- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlane
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: has(self.status.failureReason) || has(self.status.failureMessage)
  ready: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    && !self.status.conditions.exists(c,
      c.type in ['Ready', 'EtcdClusterHealthy', 'ControlPlaneComponentsHealthy'] && c.status == 'False')
    && self.status.?replicas.orValue(0) == self.spec.?replicas.orValue(1)
    && self.status.readyReplicas >= self.spec.?replicas.orValue(1)
    && self.status.?upToDateReplicas.orValue(self.status.?updatedReplicas.orValue(0))
      >= self.spec.?replicas.orValue(1)
    && self.status.?version.orValue(self.spec.version) == self.spec.version
  progressing: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    && !self.status.conditions.exists(c,
      c.type in ['EtcdClusterHealthy', 'ControlPlaneComponentsHealthy'] && c.status == 'False')
    && self.status.readyReplicas >= self.spec.?replicas.orValue(1)
  degraded: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True') && self.status.readyReplicas > 0
  message: |-
    [self.status.?failureMessage.orValue(self.status.?failureReason.orValue('')),
     self.status.?conditions.orValue([]).filter(c, c.status != 'True'
      && c.type in ['Available', 'Ready', 'EtcdClusterHealthy', 'ControlPlaneComponentsHealthy']),
     string(self.status.?readyReplicas.orValue(0))
      + ' of ' + string(self.spec.?replicas.orValue(1)) + ' machines are ready',
     string(self.status.?upToDateReplicas.orValue(self.status.?updatedReplicas.orValue(0)))
      + ' of ' + string(self.spec.?replicas.orValue(1)) + ' machines are up to date']
