---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutapprovals.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: RolloutApproval
    plural: rolloutapprovals
    singular: rolloutapproval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.digest
      name: Digest
      type: string
    - jsonPath: .spec.stage
      name: Stage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.by
      name: By
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Lets one change of a rollout into one stage. It can be written ahead, in the
          same pull request as the change, and it serves once.
        properties:
          spec:
            description: What is approved.
            properties:
              by:
                description: "Who approves: the user's name on the hub. `tranche approve` fills it in, and the chart's admission policy refuses any other name. Leave it out in Git."
                maxLength: 1024
                minLength: 1
                type: string
              bypass:
                description: >-
                  In an emergency, the waits that are lifted for that revision. It needs a
                  `reason`, and no `stage`.
                items:
                  description: A wait that an emergency lifts.
                  enum:
                  - Window
                  - Soak
                  - Dependency
                  - Budget
                  type: string
                maxItems: 4
                type: array
              digest:
                description: "The digest that is approved: the rollout's `status.digest`, which `tranche plan` prints too."
                pattern: ^[0-9a-f]{12}$
                type: string
              reason:
                description: Why, for the record.
                type: string
              rollout:
                description: The ClusterGroupRollout's name.
                maxLength: 63
                minLength: 1
                type: string
              stage:
                description: "The stage. `removal` approves taking objects off deselected clusters: more than `strategy.maxRemovals`, or any of a stage that needs approval."
                maxLength: 63
                minLength: 1
                type: string
            required:
            - digest
            - rollout
            type: object
            x-kubernetes-validations:
            - message: "approves nothing: give a stage, or a bypass"
              rule: has(self.stage) || (has(self.bypass) && size(self.bypass) > 0)
            - message: a bypass needs a reason
              rule: "!has(self.bypass) || size(self.bypass) == 0 || (has(self.reason) && size(self.reason) > 0)"
            - message: removals need an approval of their own, without a bypass
              rule: "!has(self.bypass) || size(self.bypass) == 0 || !has(self.stage) || self.stage != 'removal'"
          status:
            default:
              observedGeneration: -1
            description: Whether the approval has been used.
            properties:
              clusters:
                description: >-
                  The clusters whose removal it approves, for as long as any of them waits for
                  its turn.
                items:
                  type: string
                type: array
              conditions:
                description: "`Ready` is true once the operator has seen it. Its reasons are `Unused`, `InUse`, `Used`, `OtherDigest`, `UnknownStage` and `RolloutNotFound`."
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
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              revision:
                description: >-
                  The revision that used it. It serves no other. 0 if that was a rollout which
                  has since been deleted, or a restore has lost the record.
                format: int64
                minimum: 0
                type: integer
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: RolloutApproval
        type: object
    served: true
    storage: true
    subresources:
      status: {}
