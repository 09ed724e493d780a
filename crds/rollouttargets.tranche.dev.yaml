---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouttargets.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: RolloutTarget
    plural: rollouttargets
    shortNames:
    - rt
    singular: rollouttarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.batch
      name: Batch
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.readiness
      name: Readiness
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One rollout on one cluster: its pinned revision, inventory and full detail. The operator makes it when the cluster's first turn comes, with the labels `tranche.dev/rollout` and `tranche.dev/cluster`."
        properties:
          spec:
            description: "Internal: what the cluster must hold. Only the operator reads and writes it."
            properties:
              cluster:
                description: The FleetCluster's name.
                type: string
              inventory:
                description: >-
                  The objects that the rollout may have written to the cluster, compressed. It is
                  in the spec so that it survives a backup that drops statuses.
                type: string
              pin:
                description: The cluster's latest turn.
                properties:
                  action:
                    description: What the turn does.
                    enum:
                    - Apply
                    - Remove
                    - Release
                    type: string
                  batch:
                    description: The batch that the turn is in; 0 if it is in none.
                    format: int64
                    minimum: 0
                    type: integer
                  batchSize:
                    description: >-
                      How many clusters that batch was to have, so that a batch cut short by a
                      restart is filled up.
                    format: int64
                    minimum: 0
                    type: integer
                  canary:
                    description: Whether that is a batch of canaries.
                    type: boolean
                  deadline:
                    description: When the cluster times out.
                    format: date-time
                    type: string
                  digest:
                    description: A digest of what that revision renders for this cluster.
                    type: string
                  earlier:
                    description: >-
                      The pins before it whose objects the cluster may still hold, newest first, each
                      with the policies that it passed. Drift is repaired from them until this turn
                      has replaced their objects.
                    items:
                      description: A revision, and the cluster as it was rendered for it.
                      properties:
                        digest:
                          description: A digest of what it renders for this cluster.
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: The cluster's labels then.
                          type: object
                        policies:
                          description: The policies that selected it then.
                          items:
                            type: string
                          type: array
                        revision:
                          description: The revision.
                          format: int64
                          minimum: 0
                          type: integer
                        secretVariables:
                          description: A digest of its secret variables then.
                          type: string
                        variables:
                          additionalProperties:
                            type: string
                          description: Its variables then.
                          type: object
                      required:
                      - digest
                      - revision
                      type: object
                    type: array
                  early:
                    description: >-
                      Whether the turn went ahead of `dependsOn`, to mend a cluster that fills a
                      budget.
                    type: boolean
                  frozen:
                    description: The policies whose objects this turn neither applies nor removes.
                    items:
                      type: string
                    type: array
                  gated:
                    description: >-
                      Whether the turn writes nothing, and does not time out, until its `BeforeTurn`
                      gates have passed.
                    type: boolean
                  gates:
                    description: >-
                      The gates' last answers in this turn. Those of queries are kept from the end of
                      the soak.
                    items:
                      description: A gate's last answer as a pin keeps it, so that a restart asks nothing twice.
                      properties:
                        answer:
                          description: The answer.
                          properties:
                            message:
                              description: The query's value, the Job's exit code, or the webhook's message.
                              type: string
                            name:
                              description: The gate's name.
                              type: string
                            result:
                              description: Its answer. `Wait` is also shown while its Job runs.
                              enum:
                              - Pass
                              - Fail
                              - Inconclusive
                              - Wait
                              type: string
                          required:
                          - name
                          - result
                          type: object
                        gate:
                          description: The digest of the gate that gave it.
                          type: string
                        missedAt:
                          description: When the last of those came.
                          format: date-time
                          type: string
                        misses:
                          description: How many answers in a row have been inconclusive.
                          format: int64
                          minimum: 0
                          type: integer
                        question:
                          description: >-
                            Counts the questions of this turn from 0. A retry, or an edit of the gate, asks
                            a new one.
                          format: int64
                          minimum: 0
                          type: integer
                        retries:
                          description: How many times the run had been retried then.
                          format: int64
                          minimum: 0
                          type: integer
                        waitingSince:
                          description: When the question was first answered with `Wait`.
                          format: date-time
                          type: string
                      required:
                      - answer
                      - gate
                      type: object
                    type: array
                  hold:
                    description: If true, and the turn has written nothing to the cluster yet, it writes nothing.
                    type: boolean
                  joins:
                    description: >-
                      Whether this turn gives the stable revision to a cluster that joined a stopped
                      rollout.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: The cluster's labels when the turn began.
                    type: object
                  movedTo:
                    description: "The stage with `approval: Required` that the cluster has been in since, if `labels` do not show it."
                    type: string
                  policies:
                    description: The policies that selected it then.
                    items:
                      type: string
                    type: array
                  previous:
                    description: >-
                      Short for `stable` and one `earlier` pin, where both are this pin with another
                      revision and digest.
                    type: string
                  retries:
                    description: How many times the run had been retried when the turn began.
                    format: int64
                    minimum: 0
                    type: integer
                  revision:
                    description: The revision to hold.
                    format: int64
                    minimum: 0
                    type: integer
                  rollsBack:
                    description: What this turn takes off the cluster, if it is part of a rollback.
                    properties:
                      digest:
                        description: A digest of what it rendered for this cluster.
                        type: string
                      revision:
                        description: The revision that is rolled back.
                        format: int64
                        minimum: 0
                        type: integer
                    required:
                    - digest
                    - revision
                    type: object
                  rules:
                    description: The version of the rules by which the turn is carried out; 1 if absent.
                    format: int64
                    minimum: 0
                    type: integer
                  secretVariables:
                    description: >-
                      A digest of its secret variables then. It names the Secret in which they are
                      kept.
                    type: string
                  skippable:
                    description: Whether the turn begins by finding out if the member is offline.
                    type: boolean
                  skipped:
                    description: If true, and the turn has written nothing to the cluster, it ends as skipped.
                    type: boolean
                  soaking:
                    description: Whether the cluster has yet to pass its soak and gates with these objects.
                    type: boolean
                  stable:
                    description: What a rollback of this turn returns the cluster to.
                    properties:
                      digest:
                        description: A digest of what it renders for this cluster.
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        description: The cluster's labels then.
                        type: object
                      policies:
                        description: The policies that selected it then.
                        items:
                          type: string
                        type: array
                      revision:
                        description: The revision.
                        format: int64
                        minimum: 0
                        type: integer
                      secretVariables:
                        description: A digest of its secret variables then.
                        type: string
                      variables:
                        additionalProperties:
                          type: string
                        description: Its variables then.
                        type: object
                    required:
                    - digest
                    - revision
                    type: object
                  stage:
                    description: The stage that its batch is in.
                    type: string
                  startedAt:
                    description: When the turn began.
                    format: date-time
                    type: string
                  turn:
                    description: Counts this cluster's turns. A status counts only if it repeats this number.
                    format: int64
                    minimum: 0
                    type: integer
                  unlabelled:
                    description: >-
                      Whether the FleetCluster has yet to be given the labels of
                      `clusterLabels.onCompliant`.
                    type: boolean
                  upholds:
                    description: >-
                      Whether its revision upholds a rollback. The turn then takes the same care as
                      the rollback's.
                    type: boolean
                  variables:
                    additionalProperties:
                      type: string
                    description: Its variables then.
                    type: object
                  wasBehind:
                    description: >-
                      Whether that rollback had failed on the cluster, so that failing again says
                      nothing of this turn's change.
                    type: boolean
                required:
                - action
                - batch
                - batchSize
                - canary
                - deadline
                - digest
                - hold
                - revision
                - startedAt
                - turn
                type: object
              rollout:
                description: The ClusterGroupRollout's name.
                type: string
            required:
            - cluster
            - pin
            - rollout
            type: object
          status:
            default:
              observedGeneration: -1
            description: How far the pinned revision got on the cluster, and how the cluster is.
            properties:
              backup:
                description: The backup of its turn.
                properties:
                  message:
                    description: How much is done, or what is wrong.
                    type: string
                  state:
                    description: How far it got.
                    enum:
                    - notApplied
                    - inProgress
                    - compliant
                    - timedOut
                    - failed
                    - skipped
                    type: string
                required:
                - state
                type: object
              batch:
                description: The batch that its turn was in.
                format: int64
                minimum: 0
                type: integer
              blameless:
                description: "Internal: whether its trouble is with its credentials, or is a 429, and so rolls nothing back."
                type: boolean
              canary:
                description: Whether it was a canary.
                type: boolean
              clockStoppedAt:
                description: "Internal: since when a token service has given no credential for the member."
                format: date-time
                type: string
              completedAt:
                description: When it became compliant.
                format: date-time
                type: string
              drift:
                description: "The trail of drift: the cases that still stand, then the newest; at most 20."
                items:
                  description: One case of drift.
                  properties:
                    change:
                      description: "`Modified`, `Deleted`, or `Created` for an object that must be absent."
                      enum:
                      - Modified
                      - Deleted
                      - Created
                      type: string
                    changedAt:
                      description: >-
                        When that manager last wrote the object, by the member's clock, if that is
                        recorded.
                      format: date-time
                      type: string
                    group:
                      description: The object's API group; absent for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    manager:
                      description: >-
                        The field manager that made the change. Kubernetes records none for a deletion,
                        or for a field that is removed.
                      type: string
                    message:
                      description: Why it is not repaired.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    outcome:
                      description: >-
                        What was done. `Repairing`, `RepairFailed`, `Contested` (another controller
                        keeps undoing the repair), `Paused` and `Reported` leave the object drifted until
                        `resolvedAt`. `Repaired` does not.
                      enum:
                      - RepairFailed
                      - Contested
                      - Paused
                      - Reported
                      - Repairing
                      - Repaired
                      type: string
                    paths:
                      description: The fields, as JSON Pointers; at most 10.
                      items:
                        type: string
                      type: array
                    policy:
                      description: The policy that it is in.
                      type: string
                    resolvedAt:
                      description: "When it ended: the object was repaired, put back by someone else, changed again, or given a new revision."
                      format: date-time
                      type: string
                    time:
                      description: When the operator saw it.
                      format: date-time
                      type: string
                  required:
                  - change
                  - kind
                  - name
                  - outcome
                  - policy
                  - time
                  type: object
                type: array
              drifted:
                default: false
                description: Whether one of its objects has drifted, and is not repaired.
                type: boolean
              excusedSeconds:
                description: "Internal: how long the turn was without a credential before that. Its deadline is this much later."
                format: int64
                minimum: 0
                type: integer
              hinderedSince:
                description: "Internal: in a turn that has been waiting for a gate, since when something else is in the way. Its time counts from then."
                format: date-time
                type: string
              holdsUndo:
                description: >-
                  Whether the member's agent holds an undo, for `revertIfCutOff`. The run waits
                  until it is withdrawn.
                type: boolean
              leftChanged:
                description: >-
                  The objects that were there before a revision changed them, and keep its values
                  after its rollback; at most 5.
                items:
                  type: string
                type: array
              message:
                description: The object, and what is wrong with it.
                type: string
              objects:
                description: The objects that are in trouble, worst first; at most 20.
                items:
                  description: An object that is not ready, or not settled.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    message:
                      description: What is wrong with it.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    policy:
                      description: The policy that it is in.
                      type: string
                    readiness:
                      description: How well it serves.
                      enum:
                      - Ready
                      - Degraded
                      - NotReady
                      - Unknown
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - policy
                  - readiness
                  type: object
                type: array
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              override:
                description: The override that is the cause.
                type: string
              passed:
                description: "Internal: the digests of the policies that have been compliant on the cluster as they now stand."
                items:
                  type: string
                type: array
              paused:
                description: >-
                  The objects that are annotated `tranche.dev/pause-repair`, drifted or not; at
                  most 20.
                items:
                  description: An object that nothing is written to.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    misspelt:
                      description: Whether the annotation is neither `true` nor a time. It pauses all the same.
                      type: boolean
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    until:
                      description: When the pause ends. If absent, when the annotation is removed.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              policies:
                description: How far each of its policies got.
                items:
                  description: How far one policy got on one cluster.
                  properties:
                    message:
                      description: What it waits for, or what is wrong.
                      type: string
                    name:
                      description: The FleetPolicy's name.
                      type: string
                    state:
                      description: How far it got.
                      enum:
                      - notApplied
                      - inProgress
                      - compliant
                      - timedOut
                      - failed
                      - skipped
                      type: string
                    version:
                      description: "The version that the cluster has been given: the chart's; or else the workloads' `app.kubernetes.io/version`; or else their image tags."
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              policy:
                description: The policy that `message` is about.
                type: string
              reached:
                description: "Internal: whether the member has answered in this turn. It is left out once the turn is compliant."
                type: boolean
              readiness:
                description: How well something serves now. Ordered from best to worst.
                enum:
                - Ready
                - Degraded
                - NotReady
                - Unknown
                type: string
              readySince:
                description: While it soaks, since when it has been compliant and Ready without a break.
                format: date-time
                type: string
              reason:
                description: Why a cluster is not compliant, or not ready.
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
              rebooting:
                description: "Internal: whether the policy under way restarts nodes, so that losing sight of the member is no failure."
                type: boolean
              revision:
                description: The newest revision whose objects the cluster has been given.
                format: int64
                minimum: 0
                type: integer
              startedAt:
                description: When its turn began.
                format: date-time
                type: string
              state:
                description: How far the current revision got on a cluster, or on one policy there.
                enum:
                - notApplied
                - inProgress
                - compliant
                - timedOut
                - failed
                - skipped
                type: string
              touched:
                description: "Internal: whether this turn has written to the cluster."
                type: boolean
              turn:
                description: "Internal: the turn that this status answers."
                format: int64
                minimum: 0
                type: integer
              undone:
                description: "Internal: whether the agent has carried out an undo, and no turn has been compliant since."
                type: boolean
              unreachableSince:
                description: Since when the member has not been seen.
                format: date-time
                type: string
              unsettledSince:
                description: While it soaks, since when a controller has been at work on one of its objects.
                format: date-time
                type: string
              upgrade:
                description: Its platform's upgrade, if a policy has a ClusterVersion.
                properties:
                  from:
                    description: The last release that the cluster completed before this one.
                    type: string
                  message:
                    description: What the cluster says of it.
                    type: string
                  percent:
                    description: "How far it has got: 100 once it is Completed."
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  to:
                    description: The release that is wanted.
                    type: string
                required:
                - percent
                - to
                type: object
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: RolloutTarget
        type: object
    selectableFields:
    - jsonPath: .status.state
    served: true
    storage: true
    subresources:
      status: {}
