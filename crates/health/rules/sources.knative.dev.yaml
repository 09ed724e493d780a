# Knative's event sources.

- apiVersion: sources.knative.dev/v1
  kind: [ApiServerSource, ContainerSource, KafkaSource, PingSource, SinkBinding]
  sameAs: eventing.knative.dev/Broker
