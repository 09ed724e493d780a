# Knative Eventing. Every Knative kind sums its conditions up in Ready, so Knative's other files refer to this entry.

- apiVersion: eventing.knative.dev/v1
  kind: [Broker, Trigger]
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
