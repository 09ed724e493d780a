---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetfreezes.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetFreeze
    plural: fleetfreezes
    shortNames:
    - ffz
    singular: fleetfreeze
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.underWay
      name: Under way
      type: integer
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.holding
      name: Holding
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Keeps rollouts from starting on some clusters: in an incident, over a holiday, or on one site. A rollback passes."
        properties:
          spec:
            description: What is frozen, and when.
            properties:
              clusterSelector:
                description: FleetClusters by label. If absent it selects none; `{}` selects all.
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
              clusters:
                description: FleetClusters by name.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
              effect:
                default: Wait
                description: >-
                  With `Wait`, a frozen cluster's stage waits for it. With `Skip`, the cluster is
                  `skipped`, and catches up afterwards.
                enum:
                - Wait
                - Skip
                type: string
              except:
                description: The changes that may pass. No RolloutApproval passes a freeze.
                items:
                  description: A change that may pass a freeze.
                  properties:
                    digest:
                      description: >-
                        The rollout's `status.digest`, which `tranche plan` prints too. If absent, any
                        change of that rollout passes.
                      pattern: ^[0-9a-f]{12}$
                      type: string
                    rollout:
                      description: The ClusterGroupRollout's name.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - rollout
                  type: object
                maxItems: 100
                type: array
              from:
                description: >-
                  When it begins. Before then, a cluster starts only if its `batchTimeout` ends
                  in time. If absent, now.
                format: date-time
                maxLength: 64
                type: string
              reason:
                description: Why. Each rollout that waits for the freeze shows it.
                maxLength: 512
                minLength: 1
                type: string
              repairs:
                default: Continue
                description: With `Stop`, drift on a frozen cluster is reported and left as it is.
                enum:
                - Continue
                - Stop
                type: string
              rolloutSelector:
                description: >-
                  The rollouts that it holds, by their labels. If absent, every rollout of the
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
              until:
                description: When it ends. If absent, when it is deleted.
                format: date-time
                maxLength: 64
                type: string
            required:
            - reason
            type: object
            x-kubernetes-validations:
            - message: "freezes no clusters: give clusters, or a clusterSelector ({} selects all)"
              rule: has(self.clusterSelector) || (has(self.clusters) && size(self.clusters) > 0)
            - message: until must be later than from
              rule: "!has(self.from) || !has(self.until) || self.from < self.until"
          status:
            default:
              observedGeneration: -1
            description: Whether a freeze holds, and what it holds.
            properties:
              clusters:
                default: 0
                description: How many clusters it selects.
                format: int64
                minimum: 0
                type: integer
              conditions:
                description: "`Ready` is true once the operator has seen it. Its reason is the phase."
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
              holding:
                description: The rollouts that wait for it, or skip clusters for it; at most 100.
                items:
                  type: string
                type: array
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              phase:
                description: Where a freeze is in time.
                enum:
                - Scheduled
                - Active
                - Ended
                type: string
              underWay:
                default: 0
                description: While it is active, how many turns on its clusters have begun and not ended.
                format: int64
                minimum: 0
                type: integer
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: FleetFreeze
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
