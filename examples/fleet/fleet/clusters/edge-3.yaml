apiVersion: tranche.dev/v1alpha1
kind: FleetCluster
metadata:
  name: edge-3
  labels: {env: production}
spec:
  kubeconfigSecretRef: {name: edge-3-kubeconfig}
  variables: {store: "103"}
  variablesFrom: [{secretRef: {name: edge-3-secrets}}]
