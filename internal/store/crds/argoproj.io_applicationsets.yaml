---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: applicationsets.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: ApplicationSet
    listKind: ApplicationSetList
    plural: applicationsets
    shortNames:
    - appset
    - appsets
    singular: applicationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.resourcesCount
      name: Applications
      type: integer
    - jsonPath: .status.health.status
      name: Health Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ApplicationSet keeps one Application for each set of parameters
          that its generators give.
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
            description: Spec is checked by the controller. A schema would repeat
              an Application's for every generator.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: ApplicationSetStatus is written by the controller.
            properties:
              conditions:
                items:
                  description: ApplicationSetCondition is one finding about a set.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: Status is True or False.
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              health:
                description: HealthStatus is a state of health and its reason.
                properties:
                  lastTransitionTime:
                    format: date-time
                    type: string
                  message:
                    type: string
                  status:
                    description: HealthStatusCode says whether something does its
                      job.
                    type: string
                type: object
              resources:
                description: Resources are the set's Applications, or the first 1,000
                  of them.
                items:
                  description: ResourceStatus is the state of one of an Application's
                    objects.
                  properties:
                    group:
                      type: string
                    health:
                      description: HealthStatus is a state of health and its reason.
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        status:
                          description: HealthStatusCode says whether something does
                            its job.
                          type: string
                      type: object
                    hook:
                      type: boolean
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    requiresDeletionConfirmation:
                      type: boolean
                    requiresPruning:
                      type: boolean
                    status:
                      description: SyncStatusCode says whether the cluster equals
                        the source.
                      type: string
                    syncWave:
                      format: int64
                      type: integer
                    version:
                      type: string
                  type: object
                type: array
              resourcesCount:
                format: int64
                type: integer
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
