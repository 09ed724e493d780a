# Apply this once to the hub, if Argo CD runs there.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: fleet
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/fleet.git
    targetRevision: main
    path: fleet
    directory: {recurse: true}
  destination:
    server: https://kubernetes.default.svc
    namespace: fleet
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true, RespectIgnoreDifferences=true]
  # Lets `tranche pause` stand.
  ignoreDifferences:
    - {group: tranche.dev, kind: ClusterGroupRollout, jsonPointers: [/spec/suspend]}
