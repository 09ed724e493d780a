---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetpolicies.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetPolicy
    plural: fleetpolicies
    shortNames:
    - fpol
    singular: fleetpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Objects that clusters must have. It takes effect through each
          ClusterGroupRollout that lists it.
        properties:
          spec:
            description: The objects, and the clusters that they are for.
            properties:
              absent:
                description: >-
                  Objects that must not exist, whoever made them. They are deleted once the
                  policy's own objects are ready.
                items:
                  description: An object that must not exist.
                  properties:
                    apiVersion:
                      description: Its API group and version.
                      minLength: 1
                      type: string
                    kind:
                      description: Its kind.
                      minLength: 1
                      type: string
                    name:
                      description: Its name.
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace. If absent, `targetNamespace`.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              clusterSelector:
                description: Narrows the rollout's clusters for this policy. If absent, all of them get it.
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
              createNamespace:
                description: If true, the policy also has the Namespace `targetNamespace`.
                type: boolean
              drift:
                default:
                  mode: Correct
                description: What to do when one of its objects is changed on a member.
                properties:
                  mode:
                    default: Correct
                    description: "`Correct` reports it and puts the object back, `Report` only reports it, and `Ignore` does neither."
                    enum:
                    - Correct
                    - Report
                    - Ignore
                    type: string
                  retain:
                    description: Fields that are set when their object is created, and then left to the member.
                    items:
                      description: Fields of some objects that are left to the member.
                      properties:
                        kind:
                          description: The objects' kind.
                          minLength: 1
                          type: string
                        name:
                          description: The object's name. If absent, any.
                          type: string
                        namespace:
                          description: Their namespace. If absent, any.
                          type: string
                        paths:
                          description: JSON Pointers into the manifest, such as `/spec/replicas`.
                          items:
                            pattern: ^/.+
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                      required:
                      - kind
                      - paths
                      type: object
                    maxItems: 64
                    type: array
                type: object
              existing:
                default: Share
                description: >-
                  What to do with an object that someone else has made. `Share` sets our fields
                  on it, and never deletes it. `Adopt` also takes over the fields of Helm, Argo CD,
                  Flux and kubectl, and treats it as ours. `Refuse` is a Conflict that names its
                  manager.
                enum:
                - Share
                - Adopt
                - Refuse
                type: string
              healthChecks:
                description: >-
                  Rules in CEL that replace the built-in readiness of the objects that they
                  select. The first that selects an object is used.
                items:
                  description: CEL expressions over `self`, the live object.
                  properties:
                    apiVersion:
                      description: The API group and version of the objects. Any version of the group is selected.
                      minLength: 1
                      type: string
                    degraded:
                      description: True when an object that is not ready still serves, below strength.
                      type: string
                    failed:
                      description: True when waiting will not mend it, so that the cluster is `failed` at once.
                      type: string
                    kind:
                      description: Their kind.
                      minLength: 1
                      type: string
                    name:
                      description: The object's name. If absent, any.
                      type: string
                    namespace:
                      description: Their namespace. If absent, any.
                      type: string
                    ready:
                      description: >-
                        True when the object is Ready. Reading a field that is not there yet means not
                        ready.
                      minLength: 1
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - ready
                  type: object
                maxItems: 64
                type: array
              helm:
                description: >-
                  A Helm chart. Its objects are applied as `manifests` are, and no Helm release
                  is made on the member.
                properties:
                  apiVersions:
                    description: >-
                      What `.Capabilities.APIVersions` has beyond the built-in ones, such as
                      `monitoring.coreos.com/v1`.
                    items:
                      maxLength: 320
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9./]*$
                      type: string
                    maxItems: 256
                    type: array
                  chart:
                    description: Where the chart is.
                    properties:
                      configMapRef:
                        description: "In place of a repository: a ConfigMap with the packaged chart in its `binaryData`. If no key is named, it must have only one."
                        properties:
                          key:
                            description: The one key to read. If absent, every key is read, in order of name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: "Its name, with no namespace: it must be in the same one as the policy."
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      interval:
                        description: How often a range or a tag is looked up again. If absent, `10m`.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                            most 87600h)
                          rule: >-
                            self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                            duration(self) > duration('0s') && duration(self) <= duration('87600h')
                      name:
                        description: The chart's name in the repository.
                        maxLength: 253
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9._/]*$
                        type: string
                      repository:
                        description: "`https://` and a Helm repository with an `index.yaml`, or `oci://` and a registry with the path above the chart."
                        maxLength: 2048
                        pattern: ^(https?|oci)://[^/@]+(/.*)?$
                        type: string
                      secretRef:
                        description: >-
                          A Secret with `.dockerconfigjson`, or `username` and `password`; and with
                          `ca.crt` for a private authority.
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
                      sourceRef:
                        description: "In place of a repository: a Flux source."
                        properties:
                          kind:
                            description: Its kind.
                            enum:
                            - GitRepository
                            - OCIRepository
                            - Bucket
                            - HelmChart
                            - ExternalArtifact
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          path:
                            description: A folder or a file in its artifact. If absent, its root.
                            maxLength: 1024
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      verify:
                        description: The keys of which one must have signed it.
                        properties:
                          secretRef:
                            description: A Secret with cosign public keys in PEM, under any names.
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
                        required:
                        - secretRef
                        type: object
                      version:
                        description: >-
                          A version; a range, such as `4.12.x` or `>=4.11 <5`; or an OCI digest. If
                          absent, the newest release.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of repository, configMapRef and sourceRef
                      rule: "(has(self.repository) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) + (has(self.sourceRef) ? 1 : 0) == 1"
                    - message: give the chart's name with its repository
                      rule: "!has(self.repository) || has(self.name)"
                    - message: version, secretRef and verify go with a repository
                      rule: >-
                        has(self.repository) || !(has(self.version) || has(self.secretRef) ||
                        has(self.verify))
                    - message: verify needs an oci:// repository
                      rule: "!has(self.verify) || !has(self.repository) || self.repository.startsWith('oci://')"
                  generated:
                    default: Refuse
                    description: >-
                      What to do if the chart renders differently each time, as with a random
                      password. `Refuse` halts before any write. `PerCluster` renders it for each cluster, and
                      keeps a generated key of a Secret or a `caBundle` once it is set.
                    enum:
                    - Refuse
                    - PerCluster
                    type: string
                  kubeVersion:
                    description: "`.Capabilities.KubeVersion`, such as `\"1.33\"`. If absent, each cluster's own minor version, or the hub's if the cluster has never answered."
                    maxLength: 32
                    pattern: ^v?[0-9]+\.[0-9]+(\.[0-9]+)?$
                    type: string
                  releaseName:
                    description: "`.Release.Name`. If absent, the policy's name."
                    maxLength: 53
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  values:
                    description: "Values, merged over `valuesFrom`: a map, or YAML text so that `null` survives kubectl. Variables are replaced before the chart sees them."
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: >-
                      ConfigMaps and Secrets, in this namespace, whose keys are values files. They
                      are merged over the chart's own, in order.
                    items:
                      description: Where values are kept.
                      properties:
                        configMapRef:
                          description: A ConfigMap.
                          properties:
                            key:
                              description: The one key to read. If absent, every key is read, in order of name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: "Its name, with no namespace: it must be in the same one as the policy."
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        secretRef:
                          description: A Secret. The objects that its values reach are kept out of messages and diffs.
                          properties:
                            key:
                              description: The one key to read. If absent, every key is read, in order of name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: "Its name, with no namespace: it must be in the same one as the policy."
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of configMapRef and secretRef
                        rule: has(self.configMapRef) != has(self.secretRef)
                    maxItems: 64
                    type: array
                required:
                - chart
                type: object
              manifests:
                description: "Kubernetes objects. They are applied in this order: Namespaces and CRDs; accounts, RBAC, configuration and storage; the rest; webhook configurations and APIServices. Within each group they keep the order given."
                items:
                  description: A Kubernetes object. Its `status` and server-set metadata are dropped.
                  properties:
                    apiVersion:
                      description: The object's API group and version.
                      minLength: 1
                      type: string
                    kind:
                      description: The object's kind.
                      minLength: 1
                      type: string
                    metadata:
                      description: The object's metadata.
                      properties:
                        name:
                          description: The object's name.
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              manifestsFrom:
                description: >-
                  ConfigMaps and Secrets, in this namespace, that hold more objects as
                  multi-document YAML or JSON, plain or gzipped. A key whose name ends in `.part` is joined
                  to the next one read. `tranche pack` writes them for manifests too large to be
                  listed here. Also OCI artifacts and Flux sources.
                items:
                  description: Where more manifests are kept.
                  properties:
                    configMapRef:
                      description: A ConfigMap, whose `data` and `binaryData` are both read.
                      properties:
                        key:
                          description: The one key to read. If absent, every key is read, in order of name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          description: "Its name, with no namespace: it must be in the same one as the policy."
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    oci:
                      description: An artifact in an OCI registry.
                      properties:
                        interval:
                          description: How often the tag is looked up again. If absent, `10m`.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must be a duration above zero, such as 90s or 1h30m (units ms, s, m and h; at
                              most 87600h)
                            rule: >-
                              self.matches('^(0|([0-9]{1,9}([.][0-9]{1,9})?(ns|us|µs|ms|s|m|h))+)$') &&
                              duration(self) > duration('0s') && duration(self) <= duration('87600h')
                        path:
                          description: >-
                            A folder or a file in it. A folder with a kustomization is built by kustomize.
                            If absent, its root.
                          maxLength: 1024
                          type: string
                        secretRef:
                          description: >-
                            A Secret with `.dockerconfigjson`, or `username` and `password`; and with
                            `ca.crt` for a private authority.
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
                        url:
                          description: "`oci://REGISTRY/NAME:TAG`, or `@sha256:...` in place of the tag."
                          maxLength: 2048
                          pattern: ^oci://[^/@]+/.+$
                          type: string
                        verify:
                          description: The keys of which one must have signed it.
                          properties:
                            secretRef:
                              description: A Secret with cosign public keys in PEM, under any names.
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
                          required:
                          - secretRef
                          type: object
                      required:
                      - url
                      type: object
                    secretRef:
                      description: "A Secret. When a member refuses an object from it, of whatever kind, its words are withheld: they can quote values."
                      properties:
                        key:
                          description: The one key to read. If absent, every key is read, in order of name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          description: "Its name, with no namespace: it must be in the same one as the policy."
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    sourceRef:
                      description: >-
                        A Flux source. A folder with a kustomization is built by kustomize, and any
                        other gives its YAML and JSON files.
                      properties:
                        kind:
                          description: Its kind.
                          enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - HelmChart
                          - ExternalArtifact
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        path:
                          description: A folder or a file in its artifact. If absent, its root.
                          maxLength: 1024
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of configMapRef and secretRef, or else oci or sourceRef
                    rule: "(has(self.configMapRef) ? 1 : 0) + (has(self.secretRef) ? 1 : 0) + (has(self.oci) ? 1 : 0) + (has(self.sourceRef) ? 1 : 0) == 1"
                maxItems: 256
                type: array
              remediation:
                default: Enforce
                description: "`Enforce` makes the clusters match. `Inform` never writes: a cluster is compliant once its live objects match and are ready."
                enum:
                - Enforce
                - Inform
                type: string
              restartOnChange:
                description: >-
                  If true, its Deployments, StatefulSets and DaemonSets roll their pods, in each
                  cluster's turn, when a ConfigMap or Secret of the same rollout that those pods
                  use changes. Turning it on or off rolls them once.
                type: boolean
              rollback:
                default: Allowed
                description: "With `Never`, a rollback leaves this policy's objects as they are: a platform upgrade, or a schema migration."
                enum:
                - Allowed
                - Never
                type: string
              targetNamespace:
                description: The namespace for namespaced objects that name none. If absent, `default`.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: "must be a namespace's name: lower-case letters, digits and '-'"
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
            type: object
          status:
            default:
              observedGeneration: -1
            description: How far it has got, across all its rollouts.
            properties:
              conditions:
                description: "`Ready` is true once every rollout that uses it has rolled this generation out, or if none uses it. `Reconciling` is there while one is at work on it, and `Stalled` while one has stopped short. `SourcesReady` is there if it has a chart or an artifact."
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
              failures:
                description: >-
                  The clusters on which it fails, grouped by cause, largest group first; at most
                  10 groups.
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
              objects:
                description: Its objects; at most 50, the least ready first.
                items:
                  description: One object, across the fleet.
                  properties:
                    applied:
                      description: The clusters that hold it as the current revision has it.
                      format: int64
                      minimum: 0
                      type: integer
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name, as in the policy.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    ready:
                      description: Those of them on which it is ready.
                      format: int64
                      minimum: 0
                      type: integer
                    total:
                      description: The clusters that should hold it.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - applied
                  - kind
                  - name
                  - ready
                  - total
                  type: object
                type: array
              observedGeneration:
                description: >-
                  The generation that this status answers; -1 until the operator has seen the
                  resource.
                format: int64
                type: integer
              rollouts:
                description: The rollouts that use it; at most 20, the furthest behind first.
                items:
                  description: One rollout's progress with a policy or an override.
                  properties:
                    name:
                      description: The ClusterGroupRollout's name.
                      type: string
                    phase:
                      description: >-
                        Its phase. For an override that is rolled out, it stays `Succeeded` while other
                        changes go out, unless the rollout stops or rolls back.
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
                    summary:
                      description: >-
                        Its clusters that get this policy or override, counted by how far that has got
                        on each.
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
                  - phase
                  - summary
                  type: object
                type: array
              sources:
                description: The charts and artifacts that have been fetched for it.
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
            - observedGeneration
            type: object
        required:
        - spec
        title: FleetPolicy
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
