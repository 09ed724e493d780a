# The Knative operator.

- apiVersion: operator.knative.dev/v1beta1
  kind: [KnativeEventing, KnativeServing]
  sameAs: eventing.knative.dev/Broker
