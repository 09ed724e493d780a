# Apply this once to the hub, if Flux runs there. It has no `wait`: an approval or an offline site must not hold up the next commit.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: fleet
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./fleet
  targetNamespace: fleet
  interval: 10m
  prune: true
