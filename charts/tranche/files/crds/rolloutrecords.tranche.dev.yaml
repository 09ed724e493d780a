---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutrecords.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: RolloutRecord
    plural: rolloutrecords
    shortNames:
    - rr
    singular: rolloutrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.startedAt
      name: Started
      type: date
    - jsonPath: .spec.cause
      name: Cause
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One run, retry, rollback, catch-up or removal. The operator writes it, with the
          label `tranche.dev/rollout`. It never changes once it has ended, and it outlives
          its rollout.
        properties:
          spec:
            description: Which run this is.
            properties:
              action:
                description: What kind of run it is.
                enum:
                - Release
                - Retry
                - Rollback
                - CatchUp
                - Removal
                type: string
              cause:
                description: Why it began.
                type: string
              digest:
                description: The revision's digest.
                type: string
              request:
                description: "Internal: the `id` of the last request that had been accepted when it began."
                type: string
              requestedBy:
                description: >-
                  Who asked for the retry or the rollback. Absent if nobody gave a name, as with
                  a change from Git.
                type: string
              revision:
                description: >-
                  The revision that was rolled out. For a rollback, the revision that was taken
                  off.
                format: int64
                minimum: 0
                type: integer
              rollout:
                description: The ClusterGroupRollout's name.
                type: string
              source:
                description: The `tranche.dev/source` annotation of what changed, such as a commit.
                type: string
              startedAt:
                description: When it began.
                format: date-time
                type: string
            required:
            - action
            - cause
            - digest
            - revision
            - rollout
            - startedAt
            type: object
            x-kubernetes-validations:
            - message: a record's spec cannot change
              rule: self == oldSelf
          status:
            description: How the run went.
            properties:
              approvals:
                description: The approvals that it used.
                items:
                  description: An approval as it was when it was used.
                  properties:
                    by:
                      description: Who approved. Absent if the approval has no name, as when it came from Git.
                      type: string
                    bypass:
                      description: The waits that it lifted.
                      items:
                        description: A wait that an emergency lifts.
                        enum:
                        - Window
                        - Soak
                        - Dependency
                        - Budget
                        type: string
                      type: array
                    name:
                      description: The RolloutApproval's name.
                      type: string
                    reason:
                      description: Why.
                      type: string
                    source:
                      description: The approval's `tranche.dev/source` annotation.
                      type: string
                    stage:
                      description: The stage that it approved.
                      type: string
                    time:
                      description: When the approval was created.
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                type: array
              changes:
                description: The policies whose version changed.
                items:
                  description: >-
                    One policy's change of version. Where clusters differ, each version is the one
                    that most of them have.
                  properties:
                    from:
                      description: The version before. Absent if there was none.
                      type: string
                    policy:
                      description: The FleetPolicy's name.
                      type: string
                    to:
                      description: The version that the run gave. Absent until a cluster has it.
                      type: string
                  required:
                  - policy
                  type: object
                type: array
              completedAt:
                description: When it ended. A run that is halted has not, since it may go on.
                format: date-time
                type: string
              failures:
                description: The failures that it last had, grouped by cause.
                items:
                  description: Clusters that fail for the same cause.
                  properties:
                    clusters:
                      description: The first 10 of them.
                      items:
                        type: string
                      type: array
                    count:
                      description: How many clusters fail this way.
                      format: int64
                      minimum: 0
                      type: integer
                    message:
                      description: The object, and what is wrong with it.
                      type: string
                    override:
                      description: The override that is the cause.
                      type: string
                    policy:
                      description: The policy that the object is in.
                      type: string
                    reason:
                      description: The kind of cause.
                      enum:
                      - RenderFailed
                      - OverrideFailed
                      - Rejected
                      - Forbidden
                      - Conflict
                      - Unreachable
                      - NotReady
                      - NonCompliant
                      - GateFailed
                      - PreCacheFailed
                      - BackupFailed
                      - Suspended
                      - RepairPaused
                      - Frozen
                      - GateInconclusive
                      - WaitingForGate
                      - CutOff
                      type: string
                  required:
                  - clusters
                  - count
                  - message
                  - reason
                  type: object
                type: array
              outcome:
                description: "While it runs, the rollout's phase. At its end: `Succeeded`, `RolledBack`, `Superseded`, or the `Halted` or `TimedOut` that it was left in. A rollback that has left something behind is `Incomplete`."
                type: string
              since:
                description: When `outcome` last changed.
                format: date-time
                type: string
              stages:
                description: The stages in which clusters were updated, in order.
                items:
                  description: One stage of a run.
                  properties:
                    clusters:
                      description: How many clusters were updated.
                      format: int64
                      minimum: 0
                      type: integer
                    completedAt:
                      description: When its last cluster became compliant. Absent if one has not.
                      format: date-time
                      type: string
                    name:
                      description: The stage's name; `(canaries)` or `(others)` for the clusters in no stage.
                      type: string
                    startedAt:
                      description: When its first cluster started.
                      format: date-time
                      type: string
                    waited:
                      description: >-
                        How long the run waited between the start of the stage before and the start of
                        this stage.
                      maxLength: 32
                      type: string
                  required:
                  - clusters
                  - name
                  type: object
                type: array
              waited:
                description: How long it was pending, paused or halted, until `since`.
                maxLength: 32
                type: string
              worked:
                description: How long clusters were being updated, or soaking, until `since`.
                maxLength: 32
                type: string
            required:
            - outcome
            type: object
            x-kubernetes-validations:
            - message: a record that has ended cannot change
              rule: "!has(oldSelf.completedAt) || self == oldSelf"
        required:
        - spec
        title: RolloutRecord
        type: object
        x-kubernetes-validations:
        - message: a record's status cannot be removed
          rule: has(self.status) || !has(oldSelf.status)
    served: true
    storage: true
