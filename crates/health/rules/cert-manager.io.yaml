# cert-manager.

# Ready is about the certificate in the Secret, and Issuing is about the next certificate. A failed issuance is retried,
# so it is not final. Its condition outlasts a revert, so it counts only for its own generation.
- apiVersion: cert-manager.io/v1
  kind: Certificate
  ready: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && !self.status.conditions.exists(c, c.type == 'Issuing' && (c.status == 'True'
      || c.?reason.orValue('') != 'Issued'
        && c.?observedGeneration.orValue(0) in [0, self.metadata.?generation.orValue(0)]))
  progressing: |-
    self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    && self.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')
  degraded: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  message: |-
    [self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True'),
     self.status.conditions.filter(c, c.type == 'Issuing')]

# A request is never retried.
- apiVersion: cert-manager.io/v1
  kind: CertificateRequest
  failed: |-
    self.status.conditions.exists(c, c.type in ['Denied', 'InvalidRequest'] && c.status == 'True')
    || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason in ['Failed', 'Denied'])
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  message: |-
    [self.status.conditions.filter(c, c.type in ['Denied', 'InvalidRequest'] && c.status == 'True'),
     self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True')]

- apiVersion: cert-manager.io/v1
  kind: [ClusterIssuer, Issuer]
  ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
