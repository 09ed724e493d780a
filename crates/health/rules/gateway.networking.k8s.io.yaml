# Gateway API. The rules follow its specification, which every implementation shares.

- apiVersion: gateway.networking.k8s.io/v1
  kind: GatewayClass
  ready: self.status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')
  stale: |-
    self.status.conditions.exists(c, c.type == 'Accepted' && c.observedGeneration < self.metadata.generation)
  message: self.status.conditions.filter(c, c.type == 'Accepted' && c.status != 'True')

# A Gateway is programmed as soon as one listener works. Older releases have Ready in place of Programmed.
- apiVersion: gateway.networking.k8s.io/v1
  kind: [Gateway, ListenerSet]
  ready: |-
    self.status.conditions.exists(c, c.type in ['Programmed', 'Ready'] && c.status == 'True')
    && !self.status.conditions.exists(c, c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] && c.status != 'True')
    && !self.status.conditions.exists(c, c.?reason.orValue('') == 'ListenersNotValid')
    && !self.status.?listeners.orValue([]).exists(l, l.?conditions.orValue([]).exists(c,
      c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] && c.status != 'True'
      || c.type == 'Conflicted' && c.status == 'True'))
  degraded: self.status.conditions.exists(c, c.type == 'Programmed' && c.status == 'True')
  stale: |-
    self.status.conditions.exists(c, c.type in ['Accepted', 'Programmed']
      && c.observedGeneration < self.metadata.generation)
  message: |-
    [self.status.conditions.filter(c, c.type in ['Accepted', 'Programmed', 'ResolvedRefs']
      && (c.status != 'True' || c.?reason.orValue('') == 'ListenersNotValid')),
     self.status.?listeners.orValue([]).map(l, l.?conditions.orValue([]).filter(c,
      c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] && c.status != 'True'
      || c.type == 'Conflicted' && c.status == 'True'))]

# Each Gateway that the route names must accept it: a Gateway that does not exist reports nothing. Other parents, such
# as a mesh's Service, count only if they report. A former parent's entry keeps its old generation, and is ignored.
- apiVersion: gateway.networking.k8s.io/v1
  kind: [GRPCRoute, HTTPRoute, TCPRoute, TLSRoute, UDPRoute]
  ready: |-
    self.spec.?parentRefs.orValue([]).all(r, r.?kind.orValue('Gateway') != 'Gateway'
      || self.status.parents.exists(p, p.parentRef.name == r.name
        && p.parentRef.?namespace.orValue(self.metadata.?namespace.orValue(''))
          == r.?namespace.orValue(self.metadata.?namespace.orValue(''))
        && p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')))
    && (!has(self.status) || !self.status.?parents.orValue([]).exists(p, p.?conditions.orValue([]).exists(c,
      (c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status != 'True'
      || c.type == 'PartiallyInvalid' && c.status == 'True')
      && (!has(c.observedGeneration) || c.observedGeneration >= self.metadata.?generation.orValue(0)))))
  degraded: self.status.parents.exists(p, p.conditions.exists(c, c.type == 'Accepted' && c.status == 'True'))
  stale: |-
    self.spec.parentRefs.exists(r, self.status.parents.exists(p, p.parentRef.name == r.name)
      && self.status.parents.all(p, p.parentRef.name != r.name
        || p.conditions.exists(c, c.type == 'Accepted' && c.observedGeneration < self.metadata.generation)))
  message: |-
    [self.status.parents.map(p, p.?conditions.orValue([]).filter(c,
      c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status != 'True'
      || c.type == 'PartiallyInvalid' && c.status == 'True')),
     self.spec.parentRefs.filter(r, !self.status.parents.exists(p, p.parentRef.name == r.name))
      .map(r, 'its parent ' + r.name + ' has not reported on it')]

# A policy has no status until a route uses its Service.
- apiVersion: gateway.networking.k8s.io/v1
  kind: BackendTLSPolicy
  ready: |-
    !has(self.status) || !self.status.?ancestors.orValue([]).exists(a, a.?conditions.orValue([]).exists(c,
      c.type in ['Accepted', 'ResolvedRefs'] && c.status != 'True'
      && (!has(c.observedGeneration) || c.observedGeneration >= self.metadata.?generation.orValue(0))))
  stale: |-
    size(self.status.ancestors) > 0
    && self.status.ancestors.all(a, a.conditions.exists(c, c.observedGeneration < self.metadata.generation))
  message: |-
    self.status.ancestors.map(a, a.conditions.filter(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status != 'True'))

- apiVersion: gateway.networking.k8s.io/v1beta1
  kind: ReferenceGrant
  ready: 'true'
