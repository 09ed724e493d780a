# Istio's telemetry configuration.

- apiVersion: telemetry.istio.io/v1
  kind: Telemetry
  sameAs: networking.istio.io/VirtualService
