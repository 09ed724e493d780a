---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetnotifiers.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetNotifier
    plural: fleetnotifiers
    shortNames:
    - fno
    singular: fleetnotifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.lastSent.time
      name: Last sent
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Tells a chat, a pager, a Git host or a webhook what happens to the fleet's rollouts: one message for each thing that happens, however many clusters there are."
        properties:
          spec:
            description: Who is told, and of what.
            properties:
              events:
                default:
                - WaitingForApproval
                - Halted
                - TimedOut
                - RolledBack
                - Succeeded
                - Unhealthy
                - Recovered
                description: What it tells of.
                items:
                  description: What can happen to a rollout.
                  enum:
                  - Started
                  - StageCompleted
                  - WaitingForApproval
                  - Halted
                  - TimedOut
                  - RolledBack
                  - Succeeded
                  - Unhealthy
                  - Recovered
                  - Drifted
                  type: string
                maxItems: 32
                minItems: 1
                type: array
              pageURL:
                description: Where `tranche ui` is served. Each message then links to its rollout's page.
                maxLength: 100
                pattern: ^https?://[-A-Za-z0-9._~:/%]+$
                type: string
              rolloutSelector:
                description: >-
                  The rollouts that it tells of, by their labels. If absent, every rollout of the
                  fleet.
                properties:
                  matchExpressions:
                    description: Further terms, all of which must hold.
                    items:
                      description: One term of a selector.
                      properties:
                        key:
                          description: The label's key.
                          minLength: 1
                          type: string
                        operator:
                          description: How the label is compared.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                          size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be there, with these values.
                    type: object
                type: object
              secretRef:
                description: >-
                  The Secret with its keys `url`, `token`, `ca.crt` and `secret`, as far as the
                  type needs them.
                properties:
                  name:
                    description: "Its name, with no namespace: it must be in the same one as this resource."
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              type:
                description: The kind of receiver.
                enum:
                - Slack
                - Teams
                - PagerDuty
                - GitHub
                - GitLab
                - Webhook
                type: string
            required:
            - secretRef
            - type
            type: object
          status:
            default:
              observedGeneration: -1
            description: What has been sent, and what waits.
            properties:
              conditions:
                description: "`Ready` is false while its Secret cannot be used, or its receiver does not take messages."
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the resource that this answers.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      enum:
                      - Ready
                      - Reconciling
                      - Stalled
                      - InSync
                      - RollbackComplete
                      - SourcesReady
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              dropped:
                default: 0
                description: How many messages have been given up on, after a day or for want of room.
                format: int64
                minimum: 0
                type: integer
              incidents:
                description: With PagerDuty, the rollouts that have an open incident.
                items:
                  type: string
                type: array
              lastSent:
                description: The last message that the receiver took.
                properties:
                  event:
                    description: What it told of.
                    enum:
                    - Started
                    - StageCompleted
                    - WaitingForApproval
                    - Halted
                    - TimedOut
                    - RolledBack
                    - Succeeded
                    - Unhealthy
                    - Recovered
                    - Drifted
                    type: string
                  id:
                    description: Its id.
                    type: string
                  rollout:
                    description: The ClusterGroupRollout's name.
                    type: string
                  time:
                    description: When the receiver took it.
                    format: date-time
                    type: string
                required:
                - event
                - id
                - rollout
                - time
                type: object
              lastTest:
                description: What became of the last trial message.
                properties:
                  delivered:
                    description: Whether the receiver took it.
                    type: boolean
                  id:
                    description: The value of the annotation `tranche.dev/test` that asked for it.
                    type: string
                  message:
                    description: What the receiver answered.
                    type: string
                required:
                - delivered
                - id
                - message
                type: object
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              pending:
                default: 0
                description: How many messages wait to be sent.
                format: int64
                minimum: 0
                type: integer
              queue:
                description: "Internal: the messages that wait, oldest first."
                items:
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              taken:
                description: "Internal: the ids of the messages that it has taken, and that may still be in a rollout's status."
                items:
                  type: string
                type: array
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: FleetNotifier
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
