apiVersion: tranche.dev/v1alpha1
kind: FleetCluster
metadata:
  name: edge-2
  labels: {env: production}
spec:
  kubeconfigSecretRef: {name: edge-2-kubeconfig}
  variables: {store: "102"}
  variablesFrom: [{secretRef: {name: edge-2-secrets}}]
