# Knative's channels.

- apiVersion: messaging.knative.dev/v1
  kind: [Channel, InMemoryChannel, KafkaChannel, Subscription]
  sameAs: eventing.knative.dev/Broker
