---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetoverrides.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetOverride
    plural: fleetoverrides
    shortNames:
    - fov
    singular: fleetoverride
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.matched.objects
      name: Objects
      type: integer
    - jsonPath: .status.matched.clusters
      name: Clusters
      type: integer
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
          Per-cluster changes to the objects of the policies beside it. It attaches
          itself, so adding, editing or deleting it is a revision of each rollout that it
          matches.
        properties:
          spec:
            description: Which objects to change, on which clusters, and how.
            properties:
              overrideRules:
                description: The changes. Every rule that targets a cluster applies there, in order.
                items:
                  description: Changes for some clusters.
                  properties:
                    overriders:
                      description: "The changes, made in this order: helm, image, command, args, labels, annotations, field, plaintext, imageMirror, mergePatch."
                      properties:
                        annotationsOverrider:
                          description: Changes to the object's own annotations.
                          items:
                            description: A change to labels or annotations.
                            properties:
                              operator:
                                description: "`add` sets the keys. `replace` and `remove` pass over those that are not there."
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: The keys and their values. `remove` does not look at the values.
                                type: object
                            required:
                            - operator
                            - value
                            type: object
                          type: array
                        argsOverrider:
                          description: Changes to a container's `args`.
                          items:
                            description: A change to a container's `command` or `args`.
                            properties:
                              containerName:
                                description: The container's name. It may be an init container.
                                type: string
                              operator:
                                description: "`add` appends the words, and `remove` takes out every word that equals one of them."
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        commandOverrider:
                          description: Changes to a container's `command`.
                          items:
                            description: A change to a container's `command` or `args`.
                            properties:
                              containerName:
                                description: The container's name. It may be an init container.
                                type: string
                              operator:
                                description: "`add` appends the words, and `remove` takes out every word that equals one of them."
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        fieldOverrider:
                          description: Changes inside a string that holds JSON or YAML, such as a file in a ConfigMap.
                          items:
                            description: Changes inside a string that holds JSON or YAML.
                            properties:
                              fieldPath:
                                description: A JSON Pointer to the string.
                                pattern: ^/
                                type: string
                              json:
                                description: The changes, if it holds JSON. Give this or `yaml`.
                                items:
                                  description: One change inside a string.
                                  properties:
                                    operator:
                                      description: What to do there.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON Pointer within the string's document.
                                      pattern: ^/
                                      type: string
                                    value:
                                      description: The value, for `add` and `replace`.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                type: array
                              yaml:
                                description: The changes, if it holds YAML. Its comments, order and spelling are kept.
                                items:
                                  description: One change inside a string.
                                  properties:
                                    operator:
                                      description: What to do there.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON Pointer within the string's document.
                                      pattern: ^/
                                      type: string
                                    value:
                                      description: The value, for `add` and `replace`.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                type: array
                            required:
                            - fieldPath
                            type: object
                          type: array
                        helm:
                          description: >-
                            Changes to the chart of each policy that has one, before it is rendered.
                            `resourceSelectors` do not narrow them.
                          properties:
                            values:
                              description: "Values, merged over the policy's: a map, or YAML text."
                              x-kubernetes-preserve-unknown-fields: true
                            version:
                              description: Another version, range or digest, from the policy's repository.
                              maxLength: 256
                              minLength: 1
                              type: string
                          type: object
                        imageMirror:
                          description: >-
                            Registries to pull from elsewhere, for every container of every pod template,
                            init containers too. The longest `from` that fits an image is used.
                          items:
                            description: A registry to pull from elsewhere.
                            properties:
                              from:
                                description: >-
                                  A registry, or a path in one. `docker.io` also fits images that name no
                                  registry.
                                minLength: 1
                                type: string
                              to:
                                description: What takes its place.
                                minLength: 1
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          type: array
                        imageOverrider:
                          description: Changes to one part of images.
                          items:
                            description: A change to one part of images.
                            properties:
                              component:
                                description: The part.
                                enum:
                                - Registry
                                - Repository
                                - Tag
                                type: string
                              operator:
                                description: "`add` appends to the part. Replacing or removing the tag drops a digest."
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              predicate:
                                description: >-
                                  The one image to change. If absent, those of a workload's containers, but not
                                  of its init containers.
                                properties:
                                  path:
                                    description: A JSON Pointer to it.
                                    pattern: ^/
                                    type: string
                                required:
                                - path
                                type: object
                              value:
                                description: The text to append, or to replace the part with.
                                type: string
                            required:
                            - component
                            - operator
                            type: object
                          type: array
                        labelsOverrider:
                          description: Changes to the object's own labels.
                          items:
                            description: A change to labels or annotations.
                            properties:
                              operator:
                                description: "`add` sets the keys. `replace` and `remove` pass over those that are not there."
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: The keys and their values. `remove` does not look at the values.
                                type: object
                            required:
                            - operator
                            - value
                            type: object
                          type: array
                        mergePatch:
                          description: "YAML to merge into the object. It is text so that `null`, which removes a field, survives kubectl. Lists merge by key where Kubernetes' own do, and `$patch: delete` or `replace` work as in kustomize."
                          type: string
                        plaintext:
                          description: Changes to any field, as in JSON Patch.
                          items:
                            description: A change to any field.
                            properties:
                              operator:
                                description: >-
                                  What to do there. `replace` and `remove` need the field to be there, and `add`
                                  needs its parent.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              path:
                                description: >-
                                  A JSON Pointer to it. In a list, `-` is the end and a negative index counts
                                  from there.
                                pattern: ^/
                                type: string
                              value:
                                description: The value, for `add` and `replace`.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - path
                            type: object
                          type: array
                      type: object
                    targetCluster:
                      description: "The clusters: those that pass every field given. If absent, all."
                      properties:
                        clusterNames:
                          description: FleetClusters by name. If absent, any.
                          items:
                            type: string
                          type: array
                        exclude:
                          description: FleetClusters to leave out, by name.
                          items:
                            type: string
                          type: array
                        labelSelector:
                          description: FleetClusters by label. If absent, any.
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
                  required:
                  - overriders
                  type: object
                maxItems: 1000
                type: array
              overriders:
                description: Short for one rule's `overriders`.
                properties:
                  annotationsOverrider:
                    description: Changes to the object's own annotations.
                    items:
                      description: A change to labels or annotations.
                      properties:
                        operator:
                          description: "`add` sets the keys. `replace` and `remove` pass over those that are not there."
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: The keys and their values. `remove` does not look at the values.
                          type: object
                      required:
                      - operator
                      - value
                      type: object
                    type: array
                  argsOverrider:
                    description: Changes to a container's `args`.
                    items:
                      description: A change to a container's `command` or `args`.
                      properties:
                        containerName:
                          description: The container's name. It may be an init container.
                          type: string
                        operator:
                          description: "`add` appends the words, and `remove` takes out every word that equals one of them."
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  commandOverrider:
                    description: Changes to a container's `command`.
                    items:
                      description: A change to a container's `command` or `args`.
                      properties:
                        containerName:
                          description: The container's name. It may be an init container.
                          type: string
                        operator:
                          description: "`add` appends the words, and `remove` takes out every word that equals one of them."
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  fieldOverrider:
                    description: Changes inside a string that holds JSON or YAML, such as a file in a ConfigMap.
                    items:
                      description: Changes inside a string that holds JSON or YAML.
                      properties:
                        fieldPath:
                          description: A JSON Pointer to the string.
                          pattern: ^/
                          type: string
                        json:
                          description: The changes, if it holds JSON. Give this or `yaml`.
                          items:
                            description: One change inside a string.
                            properties:
                              operator:
                                description: What to do there.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON Pointer within the string's document.
                                pattern: ^/
                                type: string
                              value:
                                description: The value, for `add` and `replace`.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          type: array
                        yaml:
                          description: The changes, if it holds YAML. Its comments, order and spelling are kept.
                          items:
                            description: One change inside a string.
                            properties:
                              operator:
                                description: What to do there.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON Pointer within the string's document.
                                pattern: ^/
                                type: string
                              value:
                                description: The value, for `add` and `replace`.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          type: array
                      required:
                      - fieldPath
                      type: object
                    type: array
                  helm:
                    description: >-
                      Changes to the chart of each policy that has one, before it is rendered.
                      `resourceSelectors` do not narrow them.
                    properties:
                      values:
                        description: "Values, merged over the policy's: a map, or YAML text."
                        x-kubernetes-preserve-unknown-fields: true
                      version:
                        description: Another version, range or digest, from the policy's repository.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                  imageMirror:
                    description: >-
                      Registries to pull from elsewhere, for every container of every pod template,
                      init containers too. The longest `from` that fits an image is used.
                    items:
                      description: A registry to pull from elsewhere.
                      properties:
                        from:
                          description: >-
                            A registry, or a path in one. `docker.io` also fits images that name no
                            registry.
                          minLength: 1
                          type: string
                        to:
                          description: What takes its place.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  imageOverrider:
                    description: Changes to one part of images.
                    items:
                      description: A change to one part of images.
                      properties:
                        component:
                          description: The part.
                          enum:
                          - Registry
                          - Repository
                          - Tag
                          type: string
                        operator:
                          description: "`add` appends to the part. Replacing or removing the tag drops a digest."
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        predicate:
                          description: >-
                            The one image to change. If absent, those of a workload's containers, but not
                            of its init containers.
                          properties:
                            path:
                              description: A JSON Pointer to it.
                              pattern: ^/
                              type: string
                          required:
                          - path
                          type: object
                        value:
                          description: The text to append, or to replace the part with.
                          type: string
                      required:
                      - component
                      - operator
                      type: object
                    type: array
                  labelsOverrider:
                    description: Changes to the object's own labels.
                    items:
                      description: A change to labels or annotations.
                      properties:
                        operator:
                          description: "`add` sets the keys. `replace` and `remove` pass over those that are not there."
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: The keys and their values. `remove` does not look at the values.
                          type: object
                      required:
                      - operator
                      - value
                      type: object
                    type: array
                  mergePatch:
                    description: "YAML to merge into the object. It is text so that `null`, which removes a field, survives kubectl. Lists merge by key where Kubernetes' own do, and `$patch: delete` or `replace` work as in kustomize."
                    type: string
                  plaintext:
                    description: Changes to any field, as in JSON Patch.
                    items:
                      description: A change to any field.
                      properties:
                        operator:
                          description: >-
                            What to do there. `replace` and `remove` need the field to be there, and `add`
                            needs its parent.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        path:
                          description: >-
                            A JSON Pointer to it. In a list, `-` is the end and a negative index counts
                            from there.
                          pattern: ^/
                          type: string
                        value:
                          description: The value, for `add` and `replace`.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - operator
                      - path
                      type: object
                    type: array
                type: object
              policies:
                description: >-
                  The FleetPolicies whose objects it may change. If absent, every one in the
                  namespace.
                items:
                  type: string
                type: array
              resourceSelectors:
                description: "The objects to change: those that any of these selects. If absent, all. Overrides apply in this order, so the last wins: those that select by kind alone or not at all, then by labels, then by name; ties by their own name."
                items:
                  description: Some of the policies' objects.
                  properties:
                    apiVersion:
                      description: Their API group and version, exactly as in the manifest.
                      type: string
                    kind:
                      description: Their kind.
                      type: string
                    labelSelector:
                      description: Their labels. If absent, any.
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
                    name:
                      description: The object's name. If it is given, `labelSelector` is not looked at.
                      type: string
                    namespace:
                      description: >-
                        Their namespace, be it their own or the policy's `targetNamespace`. If absent,
                        any.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 64
                type: array
              targetCluster:
                description: Short for one rule's `targetCluster`.
                properties:
                  clusterNames:
                    description: FleetClusters by name. If absent, any.
                    items:
                      type: string
                    type: array
                  exclude:
                    description: FleetClusters to leave out, by name.
                    items:
                      type: string
                    type: array
                  labelSelector:
                    description: FleetClusters by label. If absent, any.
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
            type: object
            x-kubernetes-validations:
            - message: give overrideRules, or else targetCluster and overriders, but not both
              rule: "!has(self.overrideRules) || size(self.overrideRules) == 0 || (!has(self.overriders) && !has(self.targetCluster))"
          status:
            default:
              observedGeneration: -1
            description: How far it has got, across all the rollouts that it matches.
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
              matched:
                description: >-
                  How much it applies to. If nothing, `Ready` is true with the reason
                  `NothingMatched`.
                properties:
                  clusters:
                    description: The clusters on which it applies to some object.
                    format: int64
                    minimum: 0
                    type: integer
                  objects:
                    description: The objects that it applies to on some cluster.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - clusters
                - objects
                type: object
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
        title: FleetOverride
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
