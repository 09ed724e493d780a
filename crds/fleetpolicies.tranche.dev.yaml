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
    - jsonPath: .spec.targetNamespace
      name: Target namespace
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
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
                  listed here.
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
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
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
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of configMapRef and secretRef
                    rule: has(self.configMapRef) != has(self.secretRef)
                maxItems: 256
                type: array
              targetNamespace:
                description: The namespace for namespaced objects that name none. If absent, `default`.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: "must be a namespace's name: lower-case letters, digits and '-'"
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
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
