---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetclusters.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - tranche
    kind: FleetCluster
    plural: fleetclusters
    shortNames:
    - fcl
    singular: fleetcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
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
          A member cluster, and how to reach it. Rollouts in the same namespace select it
          by its name or labels.
        properties:
          spec:
            description: How to reach the member.
            properties:
              kubeconfigSecretRef:
                description: "The Secret, in this namespace, that holds the member's kubeconfig. The kubeconfig must carry its credentials inline: file paths are refused, and so is `exec` unless the operator's `--allow-exec` names the program."
                properties:
                  key:
                    description: >-
                      The key. If absent, the first of `kubeconfig`, `value` and `value.yaml` that is
                      there.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: "The Secret's name, with no namespace: it must be in the same one as the FleetCluster."
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              openClusterManagement:
                description: "In place of a kubeconfig: the member is given its objects as ManifestWork, by its Open Cluster Management agent."
                properties:
                  clusterName:
                    description: The ManagedCluster's name, which is also the hub namespace of its ManifestWorks.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - clusterName
                type: object
              suspend:
                default: false
                description: If true, nothing is written to the member, and rollouts count it as skipped.
                type: boolean
              timeZone:
                description: >-
                  Its IANA time zone, such as `Europe/Paris`, for windows that name none. If
                  absent, UTC.
                maxLength: 64
                minLength: 1
                type: string
              variables:
                additionalProperties:
                  type: string
                description: Values for `$(cluster.variables.KEY)` in manifests and overrides.
                type: object
              variablesFrom:
                description: >-
                  Secrets, in this namespace, whose keys are more variables. These can be used
                  only inside a Secret's values. `variables` wins over them, and a later Secret over
                  an earlier one.
                items:
                  description: Where secret variables are kept.
                  properties:
                    secretRef:
                      description: The Secret.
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
                maxItems: 16
                type: array
            type: object
            x-kubernetes-validations:
            - message: give either kubeconfigSecretRef or openClusterManagement
              rule: has(self.kubeconfigSecretRef) != has(self.openClusterManagement)
          status:
            default:
              observedGeneration: -1
            description: What the operator knows of the member.
            properties:
              conditions:
                description: "`Ready` says whether the member answers. Its reasons are `Connected`, `SecretNotFound`, `InvalidKubeconfig`, `Unauthorized` and `Unreachable`."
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
              kubernetesVersion:
                description: The version of the member's API server, when it last answered.
                type: string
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
        title: FleetCluster
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, since it is used as a label's value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
