---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: appprojects.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: AppProject
    listKind: AppProjectList
    plural: appprojects
    shortNames:
    - appproj
    - appprojs
    singular: appproject
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AppProject limits what its Applications may read and write, and
          says who may act on them.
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
            description: AppProjectSpec holds a project's rules. Names are glob patterns;
              a leading ! denies.
            properties:
              clusterResourceBlacklist:
                items:
                  description: ClusterResourceRule matches cluster-scoped objects.
                    An empty name matches all.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              clusterResourceWhitelist:
                description: 'ClusterResourceWhitelist lists the cluster-scoped kinds
                  that may be written: none if empty.'
                items:
                  description: ClusterResourceRule matches cluster-scoped objects.
                    An empty name matches all.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              description:
                type: string
              destinationServiceAccounts:
                items:
                  description: DestinationServiceAccount is the account that writes
                    to the destinations that match.
                  properties:
                    defaultServiceAccount:
                      description: DefaultServiceAccount is NAME, in the destination
                        namespace, or NAMESPACE:NAME.
                      type: string
                    namespace:
                      type: string
                    server:
                      type: string
                  required:
                  - defaultServiceAccount
                  - server
                  type: object
                type: array
              destinations:
                items:
                  description: ApplicationDestination is a cluster, by URL or by name,
                    and a namespace in it.
                  properties:
                    name:
                      type: string
                    namespace:
                      description: Namespace is given to namespaced objects that name
                        none.
                      type: string
                    server:
                      type: string
                  type: object
                type: array
              namespaceResourceBlacklist:
                items:
                  description: |-
                    GroupKind specifies a Group and a Kind, but does not force a version.  This is useful for identifying
                    concepts during lookup stages without having partially valid types
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              namespaceResourceWhitelist:
                description: 'NamespaceResourceWhitelist lists the namespaced kinds
                  that may be written: all if empty.'
                items:
                  description: |-
                    GroupKind specifies a Group and a Kind, but does not force a version.  This is useful for identifying
                    concepts during lookup stages without having partially valid types
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
              orphanedResources:
                description: OrphanedResources is not supported, and is reported when
                  set.
                properties:
                  ignore:
                    items:
                      description: OrphanedResourceKey matches objects left out of
                        that report.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      type: object
                    type: array
                  warn:
                    type: boolean
                type: object
              permitOnlyProjectScopedClusters:
                type: boolean
              roles:
                items:
                  description: ProjectRole grants rights within a project to groups
                    and to its own tokens.
                  properties:
                    description:
                      type: string
                    groups:
                      items:
                        type: string
                      type: array
                    jwtTokens:
                      items:
                        description: JWTToken records a token that was issued and
                          not revoked.
                        properties:
                          exp:
                            format: int64
                            type: integer
                          iat:
                            format: int64
                            type: integer
                          id:
                            type: string
                        required:
                        - iat
                        type: object
                      type: array
                    name:
                      type: string
                    policies:
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                type: array
              signatureKeys:
                description: 'SignatureKeys is not supported: a project that sets
                  it syncs nothing.'
                items:
                  description: SignatureKey is a GnuPG key that commits must be signed
                    with.
                  properties:
                    keyID:
                      type: string
                  required:
                  - keyID
                  type: object
                type: array
              sourceIntegrity:
                description: 'SourceIntegrity is not supported: a project that sets
                  it syncs nothing.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sourceNamespaces:
                description: SourceNamespaces is not supported, and is reported when
                  set.
                items:
                  type: string
                type: array
              sourceRepos:
                items:
                  type: string
                type: array
              syncWindows:
                items:
                  description: SyncWindow is a recurring time in which syncs are allowed
                    or denied.
                  properties:
                    andOperator:
                      description: AndOperator makes the window apply only where all
                        of its lists match.
                      type: boolean
                    applications:
                      items:
                        type: string
                      type: array
                    clusters:
                      items:
                        type: string
                      type: array
                    description:
                      type: string
                    duration:
                      type: string
                    kind:
                      description: Kind is allow or deny.
                      type: string
                    manualSync:
                      description: ManualSync lets a person sync when the window would
                        forbid it.
                      type: boolean
                    namespaces:
                      items:
                        type: string
                      type: array
                    schedule:
                      description: Schedule is when the window opens, in cron's five
                        fields.
                      type: string
                    syncOverrun:
                      description: SyncOverrun lets a sync that began in permitted
                        time run to its end.
                      type: boolean
                    timeZone:
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: AppProjectStatus holds the tokens of a project's roles.
            properties:
              jwtTokensByRole:
                additionalProperties:
                  description: JWTTokens is a list of issued tokens.
                  properties:
                    items:
                      items:
                        description: JWTToken records a token that was issued and
                          not revoked.
                        properties:
                          exp:
                            format: int64
                            type: integer
                          iat:
                            format: int64
                            type: integer
                          id:
                            type: string
                        required:
                        - iat
                        type: object
                      type: array
                  type: object
                type: object
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
