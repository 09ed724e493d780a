# Flux's source-controller.

# An OCI repository only holds an address. Like an Alert, it has no status in current releases.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  when:
    /spec/type: 'oci'
  sameAs: notification.toolkit.fluxcd.io/Alert

- apiVersion: source.toolkit.fluxcd.io/v1
  kind: [Bucket, ExternalArtifact, GitRepository, HelmChart, HelmRepository, OCIRepository]
  sameAs: kustomize.toolkit.fluxcd.io/Kustomization
