---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stacknetworks.slipway.dev
spec:
  group: slipway.dev
  names:
    kind: StackNetwork
    listKind: StackNetworkList
    plural: stacknetworks
    singular: stacknetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.name
      name: Network
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: StackNetwork is a group of services of one namespace that reach
          each other and know each other's names.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NetworkSpec describes a network.
            properties:
              attachable:
                description: Attachable and Driver are kept for clients. Any pod of
                  the namespace can join by a label.
                type: boolean
              driver:
                description: Driver names a plugin of Docker's.
                properties:
                  name:
                    type: string
                  options:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              internal:
                description: Internal keeps services that are on no other kind of
                  network from reaching anything outside their networks.
                type: boolean
              labels:
                additionalProperties:
                  type: string
                type: object
              name:
                description: Name is the name that Swarm's clients see, such as shop_default.
                type: string
            required:
            - name
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be a DNS label of at most 48 characters that starts
            with a letter
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,46}[a-z0-9])?$')
    served: true
    storage: true
    subresources: {}
