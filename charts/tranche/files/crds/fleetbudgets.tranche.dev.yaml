---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetbudgets.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetBudget
    plural: fleetbudgets
    shortNames:
    - fbu
    singular: fleetbudget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.per
      name: Per
      type: string
    - jsonPath: .spec.maxDisrupted
      name: Max
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.disrupted
      name: Disrupted
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Limits how many clusters are disrupted at once, by whichever rollouts, and how
          many rollouts change one cluster at once. A rollback passes.
        properties:
          spec:
            description: The clusters, the rollouts and the limits.
            properties:
              clusterSelector:
                default: {}
                description: The FleetClusters that it covers. `{}` selects all.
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
              maxDisrupted:
                description: "The most clusters of a group that may be disrupted at once: a count, or a share of the group such as `\"25%\"` (rounded down, never to less than 1). If absent, there is no limit."
                maxLength: 16
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count of at least 1, or a share from "1%" to "100%"
                  rule: "type(self) in [int] ? self >= 1 : self in ['1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
              maxRolloutsPerCluster:
                description: >-
                  The most rollouts that may be in progress or soaking on one cluster. If absent,
                  there is no limit.
                format: int64
                maximum: 1000
                minimum: 1
                type: integer
              per:
                description: >-
                  A label of the FleetClusters. Each of its values is a group with a budget of
                  its own, and so are the clusters that lack it. If absent, all the clusters are one
                  group.
                maxLength: 317
                minLength: 1
                type: string
              rolloutSelector:
                description: >-
                  The rollouts that it counts and holds, by their labels. If absent, every
                  rollout of the fleet.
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
            type: object
            x-kubernetes-validations:
            - message: "limits nothing: give maxDisrupted, or maxRolloutsPerCluster"
              rule: has(self.maxDisrupted) || has(self.maxRolloutsPerCluster)
          status:
            default:
              observedGeneration: -1
            description: Who has the places, and who waits for one.
            properties:
              clusters:
                default: 0
                description: How many clusters it covers.
                format: int64
                minimum: 0
                type: integer
              conditions:
                description: "`Ready` is true once the operator has seen it. Its reason is `Available`; `Full` if a group has no place left; or `FullOfFailures` if unhealthy clusters alone fill one."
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
              disrupted:
                default: 0
                description: How many of those are disrupted.
                format: int64
                minimum: 0
                type: integer
              groups:
                description: At most 20 groups, the full ones first.
                items:
                  description: The clusters that have one value of the label `per`.
                  properties:
                    disrupted:
                      description: Which, and by whom; at most 10, the unhealthy ones first.
                      items:
                        description: One rollout's hold on one cluster.
                        properties:
                          cluster:
                            description: The FleetCluster's name.
                            type: string
                          rollout:
                            description: The ClusterGroupRollout's name.
                            type: string
                          why:
                            description: How the rollout has the cluster.
                            enum:
                            - InProgress
                            - Soaking
                            - TimedOut
                            - Failed
                            - NotReady
                            - GateFailed
                            type: string
                        required:
                        - cluster
                        - rollout
                        - why
                        type: object
                      type: array
                    limit:
                      description: How many of them may be disrupted, if there is a limit.
                      format: int64
                      minimum: 0
                      type: integer
                    total:
                      description: How many clusters it has.
                      format: int64
                      minimum: 0
                      type: integer
                    used:
                      description: How many of them are.
                      format: int64
                      minimum: 0
                      type: integer
                    value:
                      description: The label's value. It is empty for the clusters that lack the label.
                      type: string
                    waiting:
                      description: >-
                        The rollouts that wait for a place in it, in the order in which they get one;
                        at most 20.
                      items:
                        type: string
                      type: array
                  required:
                  - total
                  - used
                  - value
                  type: object
                type: array
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: FleetBudget
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
