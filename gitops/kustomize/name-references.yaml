# The fields in which tranche's resources name another resource of the hub, so that kustomize renames them with it.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/configMapRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/configMapRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/valuesFrom/configMapRef/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/secretRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/oci/secretRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/oci/verify/secretRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/secretRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/verify/secretRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/valuesFrom/secretRef/name}
      - {group: tranche.dev, kind: FleetNotifier, path: spec/secretRef/name}
      - {group: tranche.dev, kind: FleetCluster, path: spec/kubeconfigSecretRef/name}
      - {group: tranche.dev, kind: FleetCluster, path: spec/variablesFrom/secretRef/name}
  - kind: FleetCluster
    group: tranche.dev
    fieldSpecs:
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/clusters}
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/strategy/canaries}
      - {group: tranche.dev, kind: FleetFreeze, path: spec/clusters}
      - {group: tranche.dev, kind: FleetOverride, path: spec/targetCluster/clusterNames}
      - {group: tranche.dev, kind: FleetOverride, path: spec/targetCluster/exclude}
      - {group: tranche.dev, kind: FleetOverride, path: spec/overrideRules/targetCluster/clusterNames}
      - {group: tranche.dev, kind: FleetOverride, path: spec/overrideRules/targetCluster/exclude}
  - kind: FleetPolicy
    group: tranche.dev
    fieldSpecs:
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/policies}
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/gates/helmTests/policy}
      - {group: tranche.dev, kind: FleetOverride, path: spec/policies}
  - kind: ClusterGroupRollout
    group: tranche.dev
    fieldSpecs:
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/dependsOn}
      - {group: tranche.dev, kind: ClusterGroupRollout, path: spec/promoteFrom/rollout}
      - {group: tranche.dev, kind: FleetFreeze, path: spec/except/rollout}
      - {group: tranche.dev, kind: RolloutApproval, path: spec/rollout}
  - kind: GitRepository
    group: source.toolkit.fluxcd.io
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/sourceRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/sourceRef/name}
  - kind: OCIRepository
    group: source.toolkit.fluxcd.io
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/sourceRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/sourceRef/name}
  - kind: Bucket
    group: source.toolkit.fluxcd.io
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/sourceRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/sourceRef/name}
  - kind: HelmChart
    group: source.toolkit.fluxcd.io
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/sourceRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/sourceRef/name}
  - kind: ExternalArtifact
    group: source.toolkit.fluxcd.io
    fieldSpecs:
      - {group: tranche.dev, kind: FleetPolicy, path: spec/manifestsFrom/sourceRef/name}
      - {group: tranche.dev, kind: FleetPolicy, path: spec/helm/chart/sourceRef/name}
