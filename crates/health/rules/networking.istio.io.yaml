# Istio's traffic configuration. Istio's other groups have the same status, so their files refer to this entry.

# There is usually no status. With analysis on, istiod lists its findings, and only errors count. A level is a name or a
# number. observedGeneration is not kept up once a status feature is turned off.
- apiVersion: networking.istio.io/v1
  kind: [DestinationRule, EnvoyFilter, Gateway, ProxyConfig, ServiceEntry, Sidecar, VirtualService,
    WorkloadEntry, WorkloadGroup]
  ready: |-
    !has(self.status)
    || !self.status.?validationMessages.orValue([]).exists(m, string(m.?level.orValue('')) in ['ERROR', '3'])
      && !self.status.?conditions.orValue([]).exists(c,
        c.type in ['Healthy', 'WaypointAccepted'] && c.status == 'False')
  stale: 'false'
  message: |-
    [self.status.?validationMessages.orValue([]).filter(m, string(m.?level.orValue('')) in ['ERROR', '3'])
      .map(m, "Istio's analysis reports the error " + m.?type.?code.orValue('')),
     self.status.?conditions.orValue([]).filter(c, c.type in ['Healthy', 'WaypointAccepted'] && c.status != 'True')]
