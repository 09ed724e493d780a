# Knative's event flows.

- apiVersion: flows.knative.dev/v1
  kind: [Parallel, Sequence]
  sameAs: eventing.knative.dev/Broker
