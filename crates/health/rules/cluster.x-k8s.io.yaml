# Cluster API. In v1beta1, Ready sums an object up, a failureReason is final, and newer releases add status.v1beta2. In
# v1beta2, Available sums a Cluster up, and other conditions say whether it is changing.

# Ready is also false while the control plane is rolled out. An upgrade that an annotation defers is not waited for.
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: Cluster
  when:
    /apiVersion: 'cluster.x-k8s.io/v1beta1'
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: has(self.status.failureReason) || has(self.status.failureMessage)
  ready: |-
    self.status.phase == 'Provisioned'
    && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status != 'True'
      && !c.?reason.orValue('').endsWith('UpgradeDeferred'))
    && !self.status.?v1beta2.?conditions.orValue([]).exists(c, c.type == 'RollingOut' && c.status == 'True')
    && !self.status.?v1beta2.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'False')
  progressing: |-
    self.status.controlPlaneReady
    && self.status.conditions.exists(c, c.type == 'Ready'
      && (c.status == 'True' || c.reason in ['RollingUpdateInProgress', 'ScalingUp', 'ScalingDown']))
    && !self.status.conditions.exists(c, c.type == 'TopologyReconciled' && c.?reason.orValue('').endsWith('Failed'))
    && !self.status.?v1beta2.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'False')
  degraded: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  message: |-
    [self.status.?failureMessage.orValue(self.status.?failureReason.orValue('')),
     self.status.?conditions.orValue([]).filter(c, c.type in ['Ready', 'TopologyReconciled'] && c.status != 'True'),
     self.status.?v1beta2.?conditions.orValue([]).filter(c,
      c.type == 'RollingOut' && c.status == 'True' || c.type == 'Available' && c.status == 'False')]

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: has(self.status.failureReason) || has(self.status.failureMessage)
  ready: |-
    self.status.conditions.exists(c, c.type in ['Available', 'Ready'] && c.status == 'True')
    && !self.status.conditions.exists(c,
      c.type in ['RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating'] && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status != 'True'
      && !c.?reason.orValue('').endsWith('UpgradeDeferred'))
  progressing: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Remediating' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'TopologyReconciled' && c.?reason.orValue('').endsWith('Failed'))
  degraded: self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
  message: |-
    [self.status.conditions.filter(c, c.type in ['Available', 'Ready', 'TopologyReconciled'] && c.status != 'True'),
     self.status.conditions.filter(c,
       c.type in ['RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating'] && c.status == 'True')]

# With OnDelete, old machines stay until someone deletes them.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: self.status.phase == 'Failed'
  ready: |-
    has(self.status.observedGeneration) && self.status.?replicas.orValue(0) == self.spec.?replicas.orValue(1)
    && self.status.?availableReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
    && !self.status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'False')
    && (self.status.?upToDateReplicas.orValue(self.status.?updatedReplicas.orValue(0))
        >= self.spec.?replicas.orValue(1)
      || self.spec.strategy.type == 'OnDelete' || self.spec.rollout.strategy.type == 'OnDelete')
  progressing: |-
    self.status.availableReplicas >= self.spec.?replicas.orValue(1)
    && !self.status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'False')
  degraded: self.status.availableReplicas > 0
  message: |-
    [self.status.?conditions.orValue([]).filter(c, c.type == 'Available' && c.status != 'True'),
     string(self.status.?availableReplicas.orValue(0))
      + ' of ' + string(self.spec.?replicas.orValue(1)) + ' machines are available',
     string(self.status.?upToDateReplicas.orValue(self.status.?updatedReplicas.orValue(0)))
      + ' of ' + string(self.spec.?replicas.orValue(1)) + ' machines are up to date']

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineSet
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: has(self.status.failureReason) || has(self.status.failureMessage)
  ready: |-
    has(self.status.observedGeneration) && self.status.?replicas.orValue(0) == self.spec.?replicas.orValue(1)
    && self.status.?availableReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
  progressing: self.status.availableReplicas >= self.spec.?replicas.orValue(1)
  degraded: self.status.availableReplicas > 0
  message: |-
    [self.status.?failureMessage.orValue(self.status.?failureReason.orValue('')),
     self.status.?conditions.orValue([]).filter(c, c.type == 'MachinesReady' && c.status != 'True'),
     string(self.status.?availableReplicas.orValue(0))
      + ' of ' + string(self.spec.?replicas.orValue(1)) + ' machines are available']

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: [Machine, MachinePool]
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  failed: has(self.status.failureReason) || has(self.status.failureMessage) || self.status.phase == 'Failed'
  ready: |-
    self.status.phase == 'Running'
    && !self.status.?conditions.orValue([]).exists(c, c.type in ['Ready', 'NodeHealthy'] && c.status != 'True')
  degraded: self.status.readyReplicas > 0
  message: |-
    ['its phase is ' + self.status.phase,
     self.status.?failureMessage.orValue(self.status.?failureReason.orValue('')),
     self.status.?conditions.orValue([]).filter(c, c.type in ['Ready', 'NodeHealthy'] && c.status != 'True')]

# Remediation stops when too many machines are unhealthy.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineHealthCheck
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  ready: self.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'True')
  message: self.status.conditions.filter(c, c.type == 'RemediationAllowed' && c.status != 'True')

- apiVersion: cluster.x-k8s.io/v1beta2
  kind: ClusterClass
  pausedBy:
    /metadata/annotations/cluster.x-k8s.io~1paused: '*'
  ready: |-
    has(self.status.observedGeneration)
    && !self.status.?conditions.orValue([]).exists(c,
      c.type in ['VariablesReady', 'VariablesReconciled'] && c.status != 'True')
  message: |-
    self.status.conditions.filter(c, c.type in ['VariablesReady', 'VariablesReconciled'] && c.status != 'True')
