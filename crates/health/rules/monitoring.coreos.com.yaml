# The Prometheus operator.

# The operator reports no availability for a DaemonSet.
- apiVersion: monitoring.coreos.com/v1alpha1
  kind: PrometheusAgent
  when:
    /spec/mode: 'DaemonSet'
  ready: |-
    !has(self.status) || !self.status.?conditions.orValue([]).exists(c, c.type == 'Reconciled' && c.status == 'False')
  stale: 'false'
  message: self.status.conditions.filter(c, c.type == 'Reconciled' && c.status != 'True')

# Available counts ready pods of any version, and has a third status, Degraded.
- apiVersion: monitoring.coreos.com/v1
  kind: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  ready: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Reconciled' && c.status != 'True')
    && (self.status.?updatedReplicas.orValue(0) >= self.status.?replicas.orValue(0)
      || self.spec.updateStrategy.type == 'OnDelete')
  progressing: |-
    self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Reconciled' && c.status != 'True')
  degraded: self.status.conditions.exists(c, c.type == 'Available' && c.status in ['True', 'Degraded'])
  stale: |-
    self.status.conditions.exists(c, c.type in ['Available', 'Reconciled']
      && c.observedGeneration < self.metadata.generation)
  message: |-
    self.status.conditions.exists(c, c.type in ['Available', 'Reconciled'] && c.status != 'True')
    ? self.status.conditions.filter(c, c.type in ['Available', 'Reconciled'] && c.status != 'True')
    : string(self.status.updatedReplicas) + ' of ' + string(self.status.replicas) + ' pods are updated'

# These kinds have a status only behind a feature gate, and only while a workload selects them.
- apiVersion: monitoring.coreos.com/v1
  kind: [AlertmanagerConfig, PodMonitor, Probe, PrometheusRule, ScrapeConfig, ServiceMonitor]
  ready: |-
    !has(self.status) || !self.status.?bindings.orValue([]).exists(b, b.?conditions.orValue([]).exists(c,
      c.type == 'Accepted' && c.status == 'False'
        && c.?observedGeneration.orValue(0) in [0, self.metadata.?generation.orValue(0)]))
  stale: |-
    size(self.status.bindings) > 0
    && self.status.bindings.all(b, b.conditions.exists(c, c.observedGeneration < self.metadata.generation))
  message: |-
    self.status.bindings.map(b, b.?conditions.orValue([]).filter(c, c.type == 'Accepted' && c.status != 'True'))
