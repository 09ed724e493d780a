# External Secrets Operator.

# syncedResourceVersion starts with the generation that was last synced. It stays old for a Secret that is written only
# once.
- apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  stale: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.syncedResourceVersion.startsWith(string(self.metadata.generation) + '-')
    && !self.spec.?target.?immutable.orValue(false)
    && self.spec.?refreshPolicy.orValue('') != 'CreatedOnce'
    && (self.spec.?refreshPolicy.orValue('') == 'OnChange' || self.spec.?refreshInterval.orValue('1h').matches('[1-9]'))

- apiVersion: external-secrets.io/v1alpha1
  kind: PushSecret
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  stale: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.syncedResourceVersion.startsWith(string(self.metadata.generation) + '-')

- apiVersion: external-secrets.io/v1
  kind: [ClusterSecretStore, SecretStore]
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# This is about making an object in each namespace. It does not cover the health of those objects.
- apiVersion: external-secrets.io/v1
  kind: [ClusterExternalSecret, ClusterPushSecret]
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && size(self.status.?failedNamespaces.orValue([])) == 0
  degraded: size(self.status.provisionedNamespaces) > 0
  message: |-
    self.status.failedNamespaces.map(n, 'namespace ' + n.namespace + ': ' + n.?reason.orValue('failed'))
