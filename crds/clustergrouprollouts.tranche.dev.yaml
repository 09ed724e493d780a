---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustergrouprollouts.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: ClusterGroupRollout
    plural: clustergrouprollouts
    shortNames:
    - cgr
    singular: clustergrouprollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.columns.batch
      name: Batch
      type: string
    - jsonPath: .status.columns.compliant
      name: Compliant
      type: string
    - jsonPath: .status.columns.failing
      name: Failing
      type: integer
    - jsonPath: .status.readiness.state
      name: Readiness
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.columns.running
      name: Running
      type: string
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
        description: >-
          Which clusters get which policies, in what order, and when to stop. Each change
          to its policies is a new revision, which goes out in batches, canaries first.
        properties:
          spec:
            description: The clusters, the policies and the pace.
            properties:
              backup:
                description: >-
                  With `{}`, the live objects that a turn is about to change or delete are first
                  saved in Secrets on the hub, for `tranche restore`. This saves Kubernetes
                  objects, not disks or etcd.
                properties:
                  keep:
                    default: 3
                    description: For how many of its newest revisions a cluster's backups are kept.
                    format: int64
                    maximum: 100
                    minimum: 1
                    type: integer
                type: object
              clusterLabels:
                description: >-
                  Labels to put on each FleetCluster as its turn starts and ends. They must not
                  change what the rollout selects or renders.
                properties:
                  onCompliant:
                    description: When it becomes compliant.
                    properties:
                      add:
                        additionalProperties:
                          type: string
                        description: The labels to set.
                        type: object
                      remove:
                        description: The keys to take off.
                        items:
                          type: string
                        type: array
                    type: object
                  onStart:
                    description: When a cluster's turn starts.
                    properties:
                      add:
                        additionalProperties:
                          type: string
                        description: The labels to set.
                        type: object
                      remove:
                        description: The keys to take off.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              clusterSelector:
                description: >-
                  FleetClusters by label. These follow, by name (edge-2 before edge-10). If
                  absent it selects none; `{}` selects all.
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
                description: FleetClusters by name. These go first, in this order.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
              deletionPolicy:
                default: Orphan
                description: "What deleting the rollout does to its objects on the members: `Orphan` leaves them, and `Delete` removes them, batch by batch."
                enum:
                - Orphan
                - Delete
                type: string
              dependsOn:
                description: >-
                  Rollouts in this namespace that must have succeeded, with their present inputs,
                  before the first batch.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              gates:
                description: Queries, Jobs, chart tests and webhooks that each cluster must pass.
                items:
                  description: >-
                    A check that each cluster must pass. It has one of `query`, `job`, `helmTests`
                    and `webhook`.
                  properties:
                    helmTests:
                      description: The test hooks of a policy's chart, run on the member.
                      properties:
                        policy:
                          description: One of the rollout's FleetPolicies, which has a chart.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - policy
                      type: object
                    interval:
                      description: "How often a query is asked, and how soon a gate is asked again after `Wait` or an inconclusive answer. Default: `30s`."
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                          most 87600h)
                        rule: >-
                          self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                          duration(self) > duration('0s') && duration(self) <= duration('87600h')
                    job:
                      description: A Job that runs on the member.
                      properties:
                        namespace:
                          description: Its namespace on the member.
                          maxLength: 253
                          minLength: 1
                          type: string
                        spec:
                          description: >-
                            A JobSpec, which may have variables. `backoffLimit` is 0 unless it is given,
                            and `restartPolicy` is always `Never`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - namespace
                      - spec
                      type: object
                    name:
                      description: Its name, for messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                    prometheus:
                      description: "Which of the operator's `--prometheus` endpoints a query is sent to, unless it has a `service`. Default: `default`."
                      maxLength: 63
                      minLength: 1
                      type: string
                    query:
                      description: >-
                        PromQL. It passes only if it gives series, all non-zero. `$(cluster.name)`,
                        `$(cluster.labels.KEY)` and `$(cluster.variables.KEY)` are filled in, escaped.
                      maxLength: 8192
                      minLength: 1
                      type: string
                    service:
                      description: >-
                        The member's own Prometheus. The query is sent to it through the member's API
                        server.
                      properties:
                        name:
                          description: Its name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Its namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        path:
                          description: What comes before `/api/v1/query`, such as `/prometheus`.
                          maxLength: 253
                          pattern: ^(/[-A-Za-z0-9_]+)*$
                          type: string
                        port:
                          description: Its port, which serves plain HTTP.
                          format: int64
                          maximum: 65535
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - namespace
                      - port
                      type: object
                    timeout:
                      description: "How long a Job or a chart's tests may run, and how long a webhook may say `Wait`. Default: `10m`."
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                          most 87600h)
                        rule: >-
                          self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                          duration(self) > duration('0s') && duration(self) <= duration('87600h')
                    webhook:
                      description: A service that answers `Pass`, `Wait` or `Fail`.
                      properties:
                        endpoint:
                          description: The name in one of the operator's `--webhook NAME=URL`.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - endpoint
                      type: object
                    when:
                      description: "`Soak` asks it once the cluster is compliant. `BeforeTurn` asks it when the cluster has its place, before any write. Default: `Soak`."
                      enum:
                      - Soak
                      - BeforeTurn
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give one of query, job, helmTests and webhook
                    rule: "[has(self.query), has(self.job), has(self.helmTests), has(self.webhook)].exists_one(given, given)"
                  - message: service is for a query
                    rule: "!has(self.service) || has(self.query)"
                  - message: helmTests cannot run BeforeTurn, since the cluster does not have the chart yet
                    rule: "!has(self.helmTests) || !has(self.when) || self.when == 'Soak'"
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a gate's name is used twice
                  rule: self.all(one, self.exists_one(other, other.name == one.name))
              policies:
                description: >-
                  FleetPolicies by name. On each cluster, each is compliant before the next is
                  applied. Give these or `promoteFrom`.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a policy is listed twice
                  rule: self.all(policy, self.exists_one(other, other == policy))
              preCache:
                description: >-
                  Pulls images on the clusters' nodes before the first batch, and outside any
                  window. `{}` pulls those that the revision adds.
                properties:
                  additionalImages:
                    description: "Images to pull as well as those: an operator's operands, for example, which no manifest names."
                    items:
                      maxLength: 1024
                      pattern: ^[!-~]+$
                      type: string
                    maxItems: 2000
                    type: array
                  images:
                    description: The images. If absent, those that the revision adds to each cluster.
                    items:
                      maxLength: 1024
                      pattern: ^[!-~]+$
                      type: string
                    maxItems: 2000
                    type: array
                  maxConcurrency:
                    default: 10
                    description: "The most clusters that pull at once: a count, or a share of the clusters such as `\"25%\"`."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 1, or a share from "1%" to "100%"
                      rule: "type(self) in [int] ? self >= 1 : self in ['1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                  namespace:
                    description: >-
                      Where the pods run that pull an image which no workload uses, or whose
                      workload's namespace is not there yet. If absent, the namespace of the rollout's
                      `serviceAccount`, or else `default`.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  pullSecrets:
                    description: Secrets in that namespace, by name, for the same images.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                  retryFor:
                    default: 1m
                    description: >-
                      How long an image whose pull keeps failing is tried, three times at least,
                      before the cluster fails. An image that does not exist, or that the registry denies,
                      fails it at once.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m (units ms, s, m and h; at most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) >= duration('0s') && duration(self) <= duration('87600h')
                  timeout:
                    default: 4h
                    description: How long each cluster has for all its images, from when it begins to pull.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                        most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) > duration('0s') && duration(self) <= duration('87600h')
                type: object
              preflight:
                default: false
                description: >-
                  If true, each revision is rendered for every cluster, and dry-run on those that
                  answer, before any is changed. The clusters that refuse it count against
                  `strategy.maxFailures`.
                type: boolean
              promoteFrom:
                description: "In place of `policies`: the policies and overrides of another rollout's stable revision, and no newer ones."
                properties:
                  rollout:
                    description: A ClusterGroupRollout in this namespace.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - rollout
                type: object
              revisionHistoryLimit:
                default: 10
                description: >-
                  How many of the newest revisions are kept. The stable revision, and any that a
                  cluster holds, are kept too.
                format: int64
                maximum: 1000
                minimum: 0
                type: integer
              serviceAccount:
                description: >-
                  The ServiceAccount that is impersonated on the members, for every read and
                  write. If absent, the FleetCluster's own credentials are used. A change applies at
                  once, and makes no new revision.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: Its namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                - namespace
                type: object
              strategy:
                default:
                  maxConcurrency: 1
                  maxFailures: 0
                  maxRemovals: 10%
                  maxUnreachable: 0
                  mode: Batch
                  onFailure: Halt
                  onNewRevision: Restart
                  settle: 5s
                  soak: 0s
                description: >-
                  The order and pace of a run, and when it stops. Changing it makes no new
                  revision.
                properties:
                  batchTimeout:
                    description: >-
                      How long each cluster has to become compliant, from its start. If absent, the
                      time left of `timeout` divided by the batches left, or 10m with no `timeout`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                        most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) > duration('0s') && duration(self) <= duration('87600h')
                  canaries:
                    description: >-
                      Selected clusters that go first, in batches of their own. The failure of a
                      canary always stops the run.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  canarySelector:
                    description: More canaries, by label, among the selected clusters.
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
                  maxConcurrency:
                    default: 1
                    description: "The size of a batch, and the most clusters in progress at once: a count, or a share of the selected clusters such as `\"25%\"` (rounded down, never to less than 1)."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 1, or a share from "1%" to "100%"
                      rule: "type(self) in [int] ? self >= 1 : self in ['1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                  maxFailures:
                    default: 0
                    description: "How many clusters may fail without stopping the run: a count, or a share. `\"100%\"` never stops it, but for a canary."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 0, or a share from "0%" to "100%"
                      rule: "type(self) in [int] ? self >= 0 : self in ['0%', '1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                  maxRemovals:
                    default: 10%
                    description: "How many clusters may be deselected at once, from the rollout or from a policy, without a RolloutApproval of the stage `removal`: a count, or a share (at least 1, unless it is `\"0%\"`). With 0, every removal waits."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 0, or a share from "0%" to "100%"
                      rule: "type(self) in [int] ? self >= 0 : self in ['0%', '1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                  maxUnreachable:
                    default: 0
                    description: "How many clusters that are offline when their turn comes are skipped, to catch up on their return: a count, or a share."
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 0, or a share from "0%" to "100%"
                      rule: "type(self) in [int] ? self >= 0 : self in ['0%', '1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                  mode:
                    default: Batch
                    description: "`Batch` starts a batch when the last has ended. With `Sliding`, after the canaries, a cluster starts whenever a place is free, and soaks in it."
                    enum:
                    - Batch
                    - Sliding
                    type: string
                  onFailure:
                    default: Halt
                    description: "What follows when failures stop a run: `Halt` leaves the clusters as they are, and `Rollback` returns those that got the revision to their last stable one."
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  onNewRevision:
                    default: Restart
                    description: "What a change does to a run that is under way: with `Restart` it begins again from the canaries, and with `Finish` the run goes to its end first."
                    enum:
                    - Restart
                    - Finish
                    type: string
                  revertIfCutOff:
                    description: "For members with an agent: if the agent can make no new connection to the hub for this long during a turn or its soak, it undoes the turn by itself. If absent, it never does."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                        most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) > duration('0s') && duration(self) <= duration('87600h')
                  settle:
                    default: 5s
                    description: >-
                      How long the inputs must be quiet before they make a revision, so that one
                      commit usually makes one.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m (units ms, s, m and h; at most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) >= duration('0s') && duration(self) <= duration('87600h')
                  soak:
                    default: 0s
                    description: How long each batch, the last too, must be seen Ready without a break.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m (units ms, s, m and h; at most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) >= duration('0s') && duration(self) <= duration('87600h')
                  spreadBy:
                    description: A label of the FleetClusters. Each batch is dealt out across its values.
                    maxLength: 317
                    minLength: 1
                    type: string
                  stages:
                    description: >-
                      The groups that follow the canaries, one after another. A cluster is in the
                      first that selects it, and those that none selects go last.
                    items:
                      description: A group of clusters with a pace of its own.
                      properties:
                        approval:
                          description: "With `Required`, none of its clusters starts without a RolloutApproval of this stage and the revision's digest. Default: `Automatic`."
                          enum:
                          - Automatic
                          - Required
                          type: string
                        clusterSelector:
                          description: >-
                            Its clusters, among those of the rollout. If absent it selects none; `{}`
                            selects all that are left.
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
                        maxConcurrency:
                          description: Its `maxConcurrency`; a share is of this stage. If absent, the strategy's.
                          maxLength: 16
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count of at least 1, or a share from "1%" to "100%"
                            rule: "type(self) in [int] ? self >= 1 : self in ['1%', '2%', '3%', '4%', '5%', '6%', '7%', '8%', '9%', '10%', '11%', '12%', '13%', '14%', '15%', '16%', '17%', '18%', '19%', '20%', '21%', '22%', '23%', '24%', '25%', '26%', '27%', '28%', '29%', '30%', '31%', '32%', '33%', '34%', '35%', '36%', '37%', '38%', '39%', '40%', '41%', '42%', '43%', '44%', '45%', '46%', '47%', '48%', '49%', '50%', '51%', '52%', '53%', '54%', '55%', '56%', '57%', '58%', '59%', '60%', '61%', '62%', '63%', '64%', '65%', '66%', '67%', '68%', '69%', '70%', '71%', '72%', '73%', '74%', '75%', '76%', '77%', '78%', '79%', '80%', '81%', '82%', '83%', '84%', '85%', '86%', '87%', '88%', '89%', '90%', '91%', '92%', '93%', '94%', '95%', '96%', '97%', '98%', '99%', '100%']"
                        name:
                          description: Its name, which approvals use.
                          maxLength: 63
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must be letters, digits, '-', '_' and '.', and not 'removal', which approves
                              removals
                            rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$') && self != 'removal'
                        soak:
                          description: Its `soak`. If absent, the strategy's.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 90s or 1h30m (units ms, s, m and h; at most 87600h)
                            rule: >-
                              self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                              duration(self) >= duration('0s') && duration(self) <= duration('87600h')
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-validations:
                    - message: a stage's name is used twice
                      rule: self.all(one, self.exists_one(other, other.name == one.name))
                  timeout:
                    description: >-
                      How long a run may be Progressing; no cluster starts after it. If absent, there
                      is no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                        most 87600h)
                      rule: >-
                        self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                        duration(self) > duration('0s') && duration(self) <= duration('87600h')
                type: object
              suspend:
                default: false
                description: If true, no further cluster starts. Those under way finish.
                type: boolean
              windows:
                description: "When clusters may start: only if their `batchTimeout` fits in a window. If absent, at any time."
                items:
                  description: A recurring time in which clusters may start.
                  properties:
                    duration:
                      description: How long it stays open, in real time whatever the clocks do.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                          most 87600h)
                        rule: >-
                          self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                          duration(self) > duration('0s') && duration(self) <= duration('87600h')
                    schedule:
                      description: "When it opens, as a cron line of five fields: minute, hour, day of month, month and day of week."
                      maxLength: 128
                      minLength: 1
                      type: string
                    timeZone:
                      description: >-
                        An IANA time zone, such as `Europe/Paris`. If absent, each cluster's own
                        `timeZone`, or else UTC.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 16
                type: array
            type: object
            x-kubernetes-validations:
            - message: "selects no clusters: give clusters, or a clusterSelector ({} selects all)"
              rule: has(self.clusterSelector) || (has(self.clusters) && size(self.clusters) > 0)
            - message: "a canary is not selected: each of strategy.canaries must also be in clusters"
              rule: >-
                has(self.clusterSelector) || !has(self.clusters) ||
                !has(self.strategy.canaries) || self.strategy.canaries.all(canary, canary in self.clusters)
            - message: give either policies or promoteFrom
              rule: has(self.policies) != has(self.promoteFrom)
          status:
            default:
              observedGeneration: -1
            description: >-
              How far the current revision has got, and how the fleet is. It stays under 64
              KiB at any fleet size.
            properties:
              awaitedApproval:
                description: The stage whose RolloutApproval the run is paused for; `removal` for removals.
                type: string
              batch:
                description: The batch that started last. Absent before the first.
                properties:
                  current:
                    description: Its number, counted from 1, canary batches included.
                    format: int64
                    minimum: 0
                    type: integer
                  stage:
                    description: Its stage. Absent for canaries, and for the clusters that no stage selects.
                    type: string
                  startedAt:
                    description: When its first cluster started.
                    format: date-time
                    type: string
                  total:
                    description: How many batches the run has, as things stand.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - current
                - startedAt
                - total
                type: object
              clusters:
                description: "At most 100 clusters, fewer if they would not fit: failing ones first, then those under way, then drifted ones, then in batch order. `tranche status --all` lists every one."
                items:
                  description: One cluster in a rollout.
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
                      description: >-
                        The batch that it was in, or is expected to be in. Absent if it takes no place
                        in this run.
                      format: int64
                      minimum: 0
                      type: integer
                    canary:
                      description: Whether it is a canary of this run.
                      type: boolean
                    completedAt:
                      description: When it became compliant in this run.
                      format: date-time
                      type: string
                    drifted:
                      default: false
                      description: >-
                        Whether one of its objects has drifted, and is not repaired. `tranche drift`
                        says which.
                      type: boolean
                    gates:
                      description: The last answer of each gate that has been asked in its turn.
                      items:
                        description: A gate's last answer for one cluster.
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
                      type: array
                    message:
                      description: The object, and what is wrong with it.
                      type: string
                    name:
                      description: The FleetCluster's name.
                      type: string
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
                    preCache:
                      description: How far its images have been pulled.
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
                    readiness:
                      description: "How well it serves now: as well as its worst object."
                      enum:
                      - Ready
                      - Degraded
                      - NotReady
                      - Unknown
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
                    revision:
                      description: The newest revision whose objects it has been given.
                      format: int64
                      minimum: 0
                      type: integer
                    startedAt:
                      description: When its turn in this run began.
                      format: date-time
                      type: string
                    state:
                      description: How far the current revision got on it.
                      enum:
                      - notApplied
                      - inProgress
                      - compliant
                      - timedOut
                      - failed
                      - skipped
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
                  - canary
                  - name
                  - readiness
                  - state
                  type: object
                type: array
              clustersOmitted:
                description: How many clusters `clusters` leaves out.
                format: int64
                minimum: 0
                type: integer
              columns:
                description: What `kubectl get` prints. Scripts should read `batch` and `summary`.
                properties:
                  batch:
                    description: The current batch out of all, as `2/4`.
                    type: string
                  compliant:
                    description: The compliant clusters out of all, as `3/6`.
                    type: string
                  failing:
                    description: How many clusters are failing.
                    format: int64
                    minimum: 0
                    type: integer
                  running:
                    description: >-
                      The revisions that the clusters run, as `3`, or as `4:2,3:18` with the clusters
                      of each.
                    type: string
                required:
                - batch
                - compliant
                - failing
                type: object
              completedAt:
                description: When the run succeeded. Absent while it has work left.
                format: date-time
                type: string
              conditions:
                description: "`Ready` is true once the run has succeeded, while the fleet is well. `Reconciling` is there while work is under way, and `Stalled` while it is stopped. `InSync` is false while a cluster has drifted. `RollbackComplete` is there while a rollback holds."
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
              digest:
                description: >-
                  A digest of the current revision's policies and overrides. The same content
                  always gives the same digest.
                type: string
              failures:
                description: The failing clusters, grouped by cause, largest group first; at most 10 groups.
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
              frozen:
                description: "Internal: which clusters a freeze has left behind, for the rollouts that depend on this one."
                properties:
                  catchingUp:
                    description: "Once a run has succeeded without some: those that have had no turn, or are in it."
                    type: string
                  clusters:
                    description: How many clusters the bits stand for.
                    format: int64
                    minimum: 0
                    type: integer
                  names:
                    description: A digest of their names.
                    type: string
                  skipped:
                    description: Those that are skipped now.
                    type: string
                required:
                - clusters
                - names
                - skipped
                type: object
              givenUp:
                description: "Internal: the kept revisions that were stable until they were rolled back. Only a request that names one returns to it."
                items:
                  format: int64
                  minimum: 0
                  type: integer
                type: array
              held:
                description: "Internal: the digest of the inputs that the current revision holds back."
                type: string
              heldBy:
                description: >-
                  The freezes and budgets that keep a cluster of the run from starting; at most
                  10.
                items:
                  description: A freeze or a budget that holds a run.
                  properties:
                    kind:
                      description: Its kind.
                      enum:
                      - FleetFreeze
                      - FleetBudget
                      type: string
                    name:
                      description: Its name.
                      type: string
                    since:
                      description: >-
                        Since when one of that kind has held the run. The rollout that has waited
                        longest for a budget goes first.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - name
                  - since
                  type: object
                type: array
              history:
                description: >-
                  The newest revisions, the current one first; at most 20, and at most
                  `revisionHistoryLimit`.
                items:
                  description: One revision, and how its run went.
                  properties:
                    cause:
                      description: The change that made it.
                      type: string
                    completedAt:
                      description: When its run succeeded.
                      format: date-time
                      type: string
                    phase:
                      description: >-
                        The phase of its run, or `Superseded` if a newer revision came before the run
                        had ended or stopped.
                      type: string
                    revision:
                      description: Its number.
                      format: int64
                      minimum: 0
                      type: integer
                    source:
                      description: The `tranche.dev/source` annotation of what changed, such as a commit.
                      type: string
                    startedAt:
                      description: When its run began.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - phase
                  - revision
                  - startedAt
                  type: object
                type: array
              inputs:
                description: The policies and overrides that the current revision was made from; at most 128.
                items:
                  description: A resource that a revision was made from.
                  properties:
                    generation:
                      description: Its generation.
                      format: int64
                      type: integer
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    sources:
                      description: The charts and artifacts that the revision has for it; at most 3.
                      items:
                        description: A chart or an artifact, as it was fetched.
                        properties:
                          digest:
                            description: The digest of its OCI manifest, or else of its archive.
                            type: string
                          name:
                            description: The chart's name, or the artifact's.
                            type: string
                          verified:
                            default: false
                            description: Whether a key of `verify` has signed it.
                            type: boolean
                          version:
                            description: The chart's version, the artifact's tag, or the Flux source's revision.
                            type: string
                        required:
                        - digest
                        - name
                        - version
                        type: object
                      type: array
                  required:
                  - generation
                  - kind
                  - name
                  type: object
                type: array
              lastHandledRequest:
                description: The `id` of the last `tranche.dev/request` annotation that was answered.
                type: string
              lastRequestResult:
                description: What became of that request. It goes with the next revision.
                properties:
                  accepted:
                    description: Whether it was acted on.
                    type: boolean
                  message:
                    description: What it does, or why it was refused.
                    type: string
                required:
                - accepted
                - message
                type: object
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              outbox:
                description: "Internal: what the notifiers have been told, and the messages that one of them has yet to take."
                x-kubernetes-preserve-unknown-fields: true
              phase:
                description: Where a rollout is in its run.
                enum:
                - Pending
                - Progressing
                - Paused
                - Succeeded
                - Halted
                - TimedOut
                - RollingBack
                - RolledBack
                type: string
              policies:
                description: How far each policy has got.
                items:
                  description: How far one policy has got across the fleet.
                  properties:
                    name:
                      description: The FleetPolicy's name.
                      type: string
                    summary:
                      description: The clusters that it selects, counted by its state on each.
                      properties:
                        compliant:
                          description: Those on which every object became ready.
                          format: int64
                          minimum: 0
                          type: integer
                        drifted:
                          default: 0
                          description: Those, in whichever state, with an object that has drifted and is not repaired.
                          format: int64
                          minimum: 0
                          type: integer
                        failed:
                          description: Those with an error that waiting does not mend.
                          format: int64
                          minimum: 0
                          type: integer
                        inProgress:
                          description: Those being applied, or applied and not yet ready.
                          format: int64
                          minimum: 0
                          type: integer
                        notApplied:
                          description: Those whose turn has not come.
                          format: int64
                          minimum: 0
                          type: integer
                        skipped:
                          description: Those that are suspended, or offline within `maxUnreachable`.
                          format: int64
                          minimum: 0
                          type: integer
                        timedOut:
                          description: Those not compliant within their time.
                          format: int64
                          minimum: 0
                          type: integer
                        total:
                          description: All of them.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - compliant
                      - failed
                      - inProgress
                      - notApplied
                      - skipped
                      - timedOut
                      - total
                      type: object
                  required:
                  - name
                  - summary
                  type: object
                type: array
              preCached:
                description: "Internal: which clusters have pulled their images, so that a restart does not pull them again."
                properties:
                  clusters:
                    description: How many clusters the bits stand for.
                    format: int64
                    minimum: 0
                    type: integer
                  ended:
                    description: Those whose pulls have ended.
                    type: string
                  lacking:
                    description: "Those that lack images: failed if they have ended, and otherwise offline."
                    type: string
                  names:
                    description: A digest of their names.
                    type: string
                  of:
                    description: A digest of the revision's number and of what was asked for.
                    type: string
                  unswept:
                    description: Those that may have its pods or Secrets on them.
                    type: string
                required:
                - clusters
                - names
                - of
                type: object
              proven:
                description: "Internal: the kept revisions that have been stable, in that order. `history` forgets some that a cluster still has."
                items:
                  format: int64
                  minimum: 0
                  type: integer
                type: array
              queued:
                description: "With `onNewRevision: Finish`, the change that waits for this run's end."
                properties:
                  cause:
                    description: What has changed.
                    type: string
                  digest:
                    description: The digest that it will have.
                    type: string
                required:
                - cause
                - digest
                type: object
              readiness:
                description: The same clusters, counted by readiness. It stays live after the run ends.
                properties:
                  degraded:
                    description: Those serving below strength.
                    format: int64
                    minimum: 0
                    type: integer
                  notReady:
                    description: Those with an object that does not serve.
                    format: int64
                    minimum: 0
                    type: integer
                  ready:
                    description: Those serving at full strength.
                    format: int64
                    minimum: 0
                    type: integer
                  state:
                    description: "The fleet's: `Ready` when all its clusters are, `Unknown` when none is known, `NotReady` when none serves, and `Degraded` otherwise. Clusters that wait for their first turn do not count."
                    enum:
                    - Ready
                    - Degraded
                    - NotReady
                    - Unknown
                    type: string
                  unknown:
                    description: Those that are unreachable, or have nothing applied yet.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - degraded
                - notReady
                - ready
                - state
                - unknown
                type: object
              revision:
                description: The current revision, counted from 1.
                format: int64
                minimum: 0
                type: integer
              revisions:
                description: "What the fleet runs: its clusters counted by revision, newest first; at most 10 revisions."
                items:
                  description: The clusters that run one revision.
                  properties:
                    clusters:
                      description: How many clusters have been given its objects.
                      format: int64
                      minimum: 0
                      type: integer
                    revision:
                      description: The revision.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - clusters
                  - revision
                  type: object
                type: array
              run:
                description: "Internal: what the operator needs to carry the run on after a restart."
                properties:
                  finishedBatches:
                    description: >-
                      How many batches had started when the run last succeeded. Their clusters can no
                      longer stop it.
                    format: int64
                    minimum: 0
                    type: integer
                  forced:
                    description: >-
                      The revision that a request has forced, until the revision that carries it out
                      is made.
                    format: int64
                    minimum: 0
                    type: integer
                  lifted:
                    description: Whether a retry has ended the rollback that this revision upholds.
                    type: boolean
                  progressingSince:
                    description: Since when the phase has been Progressing.
                    format: date-time
                    type: string
                  restoredAt:
                    description: >-
                      When it was found without a status, as after a restore. The turns before that
                      never roll it back by themselves.
                    format: date-time
                    type: string
                  retries:
                    description: How many times it has been retried.
                    format: int64
                    minimum: 0
                    type: integer
                  rollback:
                    description: Present from the decision to roll it back until it is retried.
                    properties:
                      all:
                        description: >-
                          Whether every cluster goes to `stableRevision`, rather than each that got the
                          revision to its own last stable one.
                        type: boolean
                      cause:
                        description: The same, in words.
                        type: string
                      failures:
                        description: >-
                          The largest groups of failures then. The rollback mends them, and people still
                          ask what they were.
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
                      reason:
                        description: The reason for which the run stopped, or `Requested`.
                        type: string
                    required:
                    - cause
                    - reason
                    type: object
                  spentMillis:
                    description: Time spent Progressing before `progressingSince`.
                    format: int64
                    type: integer
                  superseded:
                    description: Whether a request has told it to give way to the queued change.
                    type: boolean
                required:
                - finishedBatches
                - spentMillis
                type: object
              stableRevision:
                description: >-
                  The last revision that succeeded, with at least one of the clusters that it
                  changes, if it changes any; or the one that a request has since rolled back to.
                format: int64
                minimum: 0
                type: integer
              startedAt:
                description: When the current revision's run began.
                format: date-time
                type: string
              summary:
                description: >-
                  The selected clusters, and those that objects are still to be removed from,
                  counted by state.
                properties:
                  compliant:
                    description: Those on which every object became ready.
                    format: int64
                    minimum: 0
                    type: integer
                  drifted:
                    default: 0
                    description: Those, in whichever state, with an object that has drifted and is not repaired.
                    format: int64
                    minimum: 0
                    type: integer
                  failed:
                    description: Those with an error that waiting does not mend.
                    format: int64
                    minimum: 0
                    type: integer
                  inProgress:
                    description: Those being applied, or applied and not yet ready.
                    format: int64
                    minimum: 0
                    type: integer
                  notApplied:
                    description: Those whose turn has not come.
                    format: int64
                    minimum: 0
                    type: integer
                  skipped:
                    description: Those that are suspended, or offline within `maxUnreachable`.
                    format: int64
                    minimum: 0
                    type: integer
                  timedOut:
                    description: Those not compliant within their time.
                    format: int64
                    minimum: 0
                    type: integer
                  total:
                    description: All of them.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - compliant
                - failed
                - inProgress
                - notApplied
                - skipped
                - timedOut
                - total
                type: object
              unaffected:
                description: "Internal: which clusters need no turn, one bit each, so that those left out of `clusters` can be listed without reading the revision."
                type: string
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: ClusterGroupRollout
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
