# Istio's security policies.

- apiVersion: security.istio.io/v1
  kind: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  sameAs: networking.istio.io/VirtualService
