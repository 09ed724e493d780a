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
              agent:
                description: "In place of a kubeconfig: tranche's agent on the member dials the hub. `tranche join --agent` prints its manifests."
                type: object
              identity:
                description: "In place of a kubeconfig: the operator signs in with short-lived tokens, and no credential is stored."
                properties:
                  aws:
                    description: For EKS.
                    properties:
                      clusterName:
                        description: The cluster's name in EKS.
                        maxLength: 100
                        pattern: ^[0-9A-Za-z][-_.0-9A-Za-z]*$
                        type: string
                      region:
                        description: The region whose token service is asked.
                        maxLength: 63
                        pattern: ^[a-z0-9]+(-[a-z0-9]+)*$
                        type: string
                      roleARN:
                        description: The role.
                        maxLength: 2048
                        pattern: ^arn:[-a-z]+:iam::[0-9]+:role/\S+$
                        type: string
                    required:
                    - clusterName
                    - region
                    - roleARN
                    type: object
                  azure:
                    description: For AKS with Microsoft Entra ID.
                    properties:
                      clientID:
                        description: Its client ID.
                        maxLength: 253
                        pattern: ^[0-9A-Za-z][-.0-9A-Za-z]*$
                        type: string
                      tenantID:
                        description: Its tenant.
                        maxLength: 253
                        pattern: ^[0-9A-Za-z][-.0-9A-Za-z]*$
                        type: string
                    required:
                    - clientID
                    - tenantID
                    type: object
                  gcp:
                    description: For GKE.
                    properties:
                      serviceAccount:
                        description: >-
                          The email address of a Google service account to act as. If absent, the
                          federated identity itself signs in.
                        maxLength: 253
                        pattern: ^[-_.a-z0-9]+@[-.a-z0-9]+$
                        type: string
                      workloadIdentityProvider:
                        description: "The provider: `projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME`."
                        maxLength: 512
                        pattern: >-
                          ^((https:)?//[-.a-z0-9]+/)?projects/[^/\s]+/locations/[^/\s]+/workloadIdentityPools/[^/\s]+/providers/[^/\s]+$
                        type: string
                    required:
                    - workloadIdentityProvider
                    type: object
                  oidc:
                    description: >-
                      For a member that trusts the hub's issuer. The token's audience is `tranche:`
                      and `server.url`.
                    type: object
                  serviceAccountName:
                    description: >-
                      The ServiceAccount, in this namespace. The chart's value `identities` must name
                      it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - serviceAccountName
                type: object
                x-kubernetes-validations:
                - message: give one of aws, gcp, azure and oidc
                  rule: "[has(self.aws), has(self.gcp), has(self.azure), has(self.oidc)].exists_one(given, given)"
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
              server:
                description: The member's API server, for `identity`.
                properties:
                  caBundle:
                    description: >-
                      The base64 of its certificate authority in PEM, as in a kubeconfig's
                      `certificate-authority-data`. If absent, the operator's system roots are trusted.
                    maxLength: 65536
                    type: string
                  url:
                    description: Its address.
                    maxLength: 2048
                    pattern: ^https://[^@?#\s]+$
                    type: string
                required:
                - url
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
            - message: give either kubeconfigSecretRef or openClusterManagement or identity or agent
              rule: "[has(self.kubeconfigSecretRef), has(self.openClusterManagement), has(self.identity), has(self.agent)].exists_one(given, given)"
            - message: give server and identity together
              rule: has(self.server) == has(self.identity)
          status:
            default:
              observedGeneration: -1
            description: What the operator knows of the member.
            properties:
              agent:
                description: The member's agent, once one has connected.
                properties:
                  certificateExpires:
                    description: When its certificate expires. An agent that is away until then must join again.
                    format: date-time
                    type: string
                  connectedSince:
                    description: Since when it has been connected. It is absent while the agent is away.
                    format: date-time
                    type: string
                  key:
                    description: "Internal: a copy of the annotation `tranche.dev/agent-key`, which `kubectl replace` would remove."
                    type: string
                  version:
                    description: Its version, when it was last connected.
                    type: string
                required:
                - certificateExpires
                - version
                type: object
              conditions:
                description: "`Ready` says whether the member answers. Its reasons are `Connected`, `SecretNotFound`, `InvalidKubeconfig`, `Unauthorized`, `Unreachable`, `InvalidIdentity`, `NoCredential`, `AgentNotJoined` and `AgentsNotAccepted`."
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
              invitation:
                description: "Internal: what `tranche join --agent` reads. It is there until the join token has been used."
                properties:
                  authority:
                    description: The fleet's certificate authority, in PEM.
                    type: string
                  image:
                    description: The operator's `--agent-image`.
                    type: string
                  url:
                    description: The operator's `--agent-url`.
                    type: string
                required:
                - authority
                - url
                type: object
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
