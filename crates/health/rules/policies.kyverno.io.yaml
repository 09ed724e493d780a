# Kyverno's CEL policies. conditionStatus.ready is true when all its conditions are.

- apiVersion: policies.kyverno.io/v1
  kind: [GeneratingPolicy, ImageValidatingPolicy, MutatingPolicy, ValidatingPolicy, NamespacedGeneratingPolicy,
    NamespacedImageValidatingPolicy, NamespacedMutatingPolicy, NamespacedValidatingPolicy]
  ready: self.status.conditionStatus.ready
  degraded: self.status.conditionStatus.conditions.exists(c, c.type == 'WebhookConfigured' && c.status == 'True')
  message: self.status.conditionStatus.conditions.filter(c, c.status != 'True')
