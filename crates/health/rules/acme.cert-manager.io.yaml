# cert-manager's ACME issuer.

- apiVersion: acme.cert-manager.io/v1
  kind: [Challenge, Order]
  failed: self.status.state in ['invalid', 'expired', 'errored']
  ready: self.status.state == 'valid'
  message: |-
    ['its state is ' + self.status.state, self.status.?reason.orValue('')]
