# Flux's helm-controller. Ready sums up the release and its tests. Stalled means that no retries are left.

- apiVersion: helm.toolkit.fluxcd.io/v2
  kind: HelmRelease
  sameAs: kustomize.toolkit.fluxcd.io/Kustomization
