# Istio's proxy extensions.

- apiVersion: extensions.istio.io/v1alpha1
  kind: WasmPlugin
  sameAs: networking.istio.io/VirtualService
