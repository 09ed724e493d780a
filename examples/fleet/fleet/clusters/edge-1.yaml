apiVersion: tranche.dev/v1alpha1
kind: FleetCluster
metadata:
  name: edge-1
  labels: {env: staging}
spec:
  kubeconfigSecretRef: {name: edge-1-kubeconfig}
  variables: {store: "101"}
  variablesFrom: [{secretRef: {name: edge-1-secrets}}]
