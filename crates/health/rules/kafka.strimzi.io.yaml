# Strimzi. A fault is a true NotReady condition, or a false Ready. Warning conditions are advice.

# Unmanaged is a topic that the operator was told to leave alone.
- apiVersion: kafka.strimzi.io/v1
  kind: [Kafka, KafkaBridge, KafkaConnect, KafkaMirrorMaker, KafkaTopic, KafkaUser]
  pausedBy:
    /metadata/annotations/strimzi.io~1pause-reconciliation: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type in ['Ready', 'Unmanaged'] && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True')
  progressing: self.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
  message: self.status.conditions.filter(c, c.type in ['NotReady', 'ReconciliationPaused'] && c.status == 'True')

# Older releases call a connector Ready while its tasks have failed.
- apiVersion: kafka.strimzi.io/v1
  kind: KafkaConnector
  pausedBy:
    /metadata/annotations/strimzi.io~1pause-reconciliation: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && self.status.?connectorStatus.?connector.?state.orValue('') != 'FAILED'
    && !self.status.?connectorStatus.?tasks.orValue([]).exists(t, t.state == 'FAILED')
  progressing: self.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
  degraded: self.status.connectorStatus.tasks.exists(t, t.state == 'RUNNING')
  message: |-
    [self.status.conditions.filter(c, c.type in ['NotReady', 'ReconciliationPaused'] && c.status == 'True'),
     self.status.?connectorStatus.?connector.?state.orValue('') == 'FAILED' ? 'the connector has failed' : '',
     self.status.?connectorStatus.?tasks.orValue([]).filter(t, t.state == 'FAILED')
      .map(t, 'task ' + string(t.id) + ' has failed')]

- apiVersion: kafka.strimzi.io/v1
  kind: KafkaMirrorMaker2
  pausedBy:
    /metadata/annotations/strimzi.io~1pause-reconciliation: 'true'
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.?connectors.orValue([]).exists(k, k.?connector.?state.orValue('') == 'FAILED'
      || k.?tasks.orValue([]).exists(t, t.state == 'FAILED'))
  progressing: self.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
  degraded: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  message: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') ? 'a connector or a task has failed'
    : self.status.conditions.filter(c, c.type in ['NotReady', 'ReconciliationPaused'] && c.status == 'True')

# A pool has no Ready condition. Its Kafka reports on the pods.
- apiVersion: kafka.strimzi.io/v1
  kind: KafkaNodePool
  ready: |-
    has(self.status.observedGeneration) && !self.status.?conditions.orValue([]).exists(c,
      c.type == 'NotReady' && c.status == 'True')
  message: self.status.conditions.filter(c, c.type == 'NotReady' && c.status == 'True')

# Its state is a condition's type. A proposal that waits for a person's approval is done, and a template is never run.
- apiVersion: kafka.strimzi.io/v1
  kind: KafkaRebalance
  pausedBy:
    /metadata/annotations/strimzi.io~1pause-reconciliation: 'true'
  ready: |-
    self.metadata.?annotations[?'strimzi.io/rebalance-template'].orValue('') == 'true'
    || self.status.conditions.exists(c, c.type in ['Ready', 'Stopped'] && c.status == 'True')
    || self.status.conditions.exists(c, c.type == 'ProposalReady' && c.status == 'True')
      && self.metadata.?annotations[?'strimzi.io/rebalance-auto-approval'].orValue('') != 'true'
  progressing: |-
    self.status.conditions.exists(c, c.status == 'True'
      && c.type in ['New', 'PendingProposal', 'ProposalReady', 'Rebalancing', 'ReconciliationPaused'])
  message: self.status.conditions.filter(c, c.type != 'Warning')
