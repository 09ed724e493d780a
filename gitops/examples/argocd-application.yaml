# One folder of policies, overrides, approvals and rollouts, applied to the hub.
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
    path: rollouts
  destination:
    server: https://kubernetes.default.svc
    namespace: fleet
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      # Client-side apply copies each resource into an annotation, which a large policy overflows.
      - ServerSideApply=true
      - RespectIgnoreDifferences=true
  # Lets a pause stand, even where Git says `suspend: false`. Leave this out to pause from Git instead.
  ignoreDifferences:
    - group: tranche.dev
      kind: ClusterGroupRollout
      jsonPointers: [/spec/suspend]
