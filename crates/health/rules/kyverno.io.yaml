# Kyverno.

# Older releases have only the flag status.ready. Newer releases may leave the flag behind, so the condition decides.
- apiVersion: kyverno.io/v1
  kind: [ClusterPolicy, Policy]
  ready: |-
    self.status.?conditions.orValue([]).exists(c, c.type == 'Ready')
    ? self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    : self.status.ready

- apiVersion: kyverno.io/v2
  kind: [CleanupPolicy, ClusterCleanupPolicy, PolicyException]
  ready: 'true'
