---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: applications.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: Application
    listKind: ApplicationList
    plural: applications
    shortNames:
    - app
    - apps
    singular: application
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sync.status
      name: Sync Status
      type: string
    - jsonPath: .status.health.status
      name: Health Status
      type: string
    - jsonPath: .status.sync.revision
      name: Revision
      priority: 10
      type: string
    - jsonPath: .spec.project
      name: Project
      priority: 10
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Application keeps a set of objects in a cluster equal to what
          its sources say.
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
          operation:
            description: Operation requests a sync. The controller removes it when
              the sync has ended.
            properties:
              info:
                items:
                  description: Info is a named piece of text.
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
              initiatedBy:
                description: OperationInitiator says who asked for an operation.
                properties:
                  automated:
                    type: boolean
                  username:
                    type: string
                type: object
              retry:
                description: RetryStrategy says how often a failed sync is tried again.
                properties:
                  backoff:
                    description: Backoff is the wait between retries. A duration with
                      no unit is in seconds.
                    properties:
                      duration:
                        type: string
                      factor:
                        format: int64
                        type: integer
                      maxDuration:
                        type: string
                    type: object
                  limit:
                    description: Limit is the number of retries. A negative number
                      means no limit.
                    format: int64
                    type: integer
                  refresh:
                    description: Refresh makes each retry take the newest revision.
                    type: boolean
                type: object
              sync:
                description: SyncOperation says what one sync does. What it leaves
                  out comes from the Application's spec.
                properties:
                  autoHealAttemptsCount:
                    format: int64
                    type: integer
                  dryRun:
                    type: boolean
                  manifests:
                    description: Manifests are applied in place of the source's.
                    items:
                      type: string
                    type: array
                  prune:
                    type: boolean
                  resources:
                    description: Resources limits the sync to some objects. Hooks
                      do not run then.
                    items:
                      description: SyncOperationResource names one object of a selective
                        sync.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  revision:
                    type: string
                  revisions:
                    items:
                      type: string
                    type: array
                  source:
                    description: ApplicationSource is a place that holds manifests,
                      and how to render them.
                    properties:
                      chart:
                        description: Chart is the chart's name in a Helm repository.
                        type: string
                      directory:
                        description: ApplicationSourceDirectory holds the options
                          for a folder of YAML, JSON and Jsonnet files.
                        properties:
                          exclude:
                            type: string
                          include:
                            type: string
                          jsonnet:
                            description: ApplicationSourceJsonnet holds Jsonnet's
                              variables, arguments and library folders.
                            properties:
                              extVars:
                                items:
                                  description: JsonnetVar is a string, or with Code
                                    an expression, handed to Jsonnet.
                                  properties:
                                    code:
                                      type: boolean
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              libs:
                                items:
                                  type: string
                                type: array
                              tlas:
                                items:
                                  description: JsonnetVar is a string, or with Code
                                    an expression, handed to Jsonnet.
                                  properties:
                                    code:
                                      type: boolean
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                            type: object
                          recurse:
                            type: boolean
                        type: object
                      helm:
                        description: ApplicationSourceHelm holds the options for a
                          chart.
                        properties:
                          apiVersions:
                            items:
                              type: string
                            type: array
                          fileParameters:
                            items:
                              description: HelmFileParameter is one --set-file.
                              properties:
                                name:
                                  type: string
                                path:
                                  type: string
                              type: object
                            type: array
                          ignoreMissingValueFiles:
                            type: boolean
                          kubeVersion:
                            type: string
                          namespace:
                            type: string
                          parameters:
                            items:
                              description: HelmParameter is one --set, or --set-string
                                with ForceString.
                              properties:
                                forceString:
                                  type: boolean
                                name:
                                  type: string
                                value:
                                  type: string
                              type: object
                            type: array
                          passCredentials:
                            type: boolean
                          releaseName:
                            type: string
                          skipCrds:
                            type: boolean
                          skipSchemaValidation:
                            type: boolean
                          skipTests:
                            type: boolean
                          valueFiles:
                            items:
                              type: string
                            type: array
                          values:
                            type: string
                          valuesObject:
                            description: ValuesObject takes the place of Values when
                              set.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          version:
                            type: string
                        type: object
                      kustomize:
                        description: ApplicationSourceKustomize holds edits made to
                          a kustomization before it is built.
                        properties:
                          apiVersions:
                            items:
                              type: string
                            type: array
                          commonAnnotations:
                            additionalProperties:
                              type: string
                            type: object
                          commonAnnotationsEnvsubst:
                            type: boolean
                          commonLabels:
                            additionalProperties:
                              type: string
                            type: object
                          components:
                            items:
                              type: string
                            type: array
                          forceCommonAnnotations:
                            type: boolean
                          forceCommonLabels:
                            type: boolean
                          ignoreMissingComponents:
                            type: boolean
                          images:
                            items:
                              type: string
                            type: array
                          kubeVersion:
                            type: string
                          labelIncludeTemplates:
                            type: boolean
                          labelWithoutSelector:
                            type: boolean
                          namePrefix:
                            type: string
                          nameSuffix:
                            type: string
                          namespace:
                            type: string
                          patches:
                            items:
                              description: KustomizePatch is an entry of a kustomization's
                                patches.
                              properties:
                                options:
                                  additionalProperties:
                                    type: boolean
                                  type: object
                                patch:
                                  type: string
                                path:
                                  type: string
                                target:
                                  description: KustomizeSelector picks the objects
                                    that a patch applies to.
                                  properties:
                                    annotationSelector:
                                      type: string
                                    group:
                                      type: string
                                    kind:
                                      type: string
                                    labelSelector:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    version:
                                      type: string
                                  type: object
                              type: object
                            type: array
                          replicas:
                            items:
                              description: KustomizeReplica sets the replica count
                                of the workloads with a name.
                              properties:
                                count:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                name:
                                  type: string
                              required:
                              - count
                              - name
                              type: object
                            type: array
                          version:
                            type: string
                        type: object
                      name:
                        type: string
                      path:
                        description: Path is the folder within a Git repository or
                          OCI artifact.
                        type: string
                      plugin:
                        description: Plugin is not supported, and is reported when
                          set.
                        properties:
                          env:
                            items:
                              description: Info is a named piece of text.
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          name:
                            type: string
                          parameters:
                            items:
                              description: PluginParameter is an argument of a config-management
                                plugin.
                              properties:
                                array:
                                  items:
                                    type: string
                                  type: array
                                map:
                                  additionalProperties:
                                    type: string
                                  type: object
                                name:
                                  type: string
                                string:
                                  type: string
                              type: object
                            type: array
                        type: object
                      ref:
                        description: Ref lets other sources read this one's files
                          as $REF/path.
                        type: string
                      repoURL:
                        description: RepoURL is a Git repository, a Helm repository
                          or an OCI reference.
                        type: string
                      tagPrefix:
                        description: TagPrefix limits a version range to the tags
                          that begin with it.
                        type: string
                      targetRevision:
                        description: TargetRevision is a branch, tag, commit, version
                          or version range. Empty means HEAD.
                        type: string
                    required:
                    - repoURL
                    type: object
                  sources:
                    items:
                      description: ApplicationSource is a place that holds manifests,
                        and how to render them.
                      properties:
                        chart:
                          description: Chart is the chart's name in a Helm repository.
                          type: string
                        directory:
                          description: ApplicationSourceDirectory holds the options
                            for a folder of YAML, JSON and Jsonnet files.
                          properties:
                            exclude:
                              type: string
                            include:
                              type: string
                            jsonnet:
                              description: ApplicationSourceJsonnet holds Jsonnet's
                                variables, arguments and library folders.
                              properties:
                                extVars:
                                  items:
                                    description: JsonnetVar is a string, or with Code
                                      an expression, handed to Jsonnet.
                                    properties:
                                      code:
                                        type: boolean
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                libs:
                                  items:
                                    type: string
                                  type: array
                                tlas:
                                  items:
                                    description: JsonnetVar is a string, or with Code
                                      an expression, handed to Jsonnet.
                                    properties:
                                      code:
                                        type: boolean
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                              type: object
                            recurse:
                              type: boolean
                          type: object
                        helm:
                          description: ApplicationSourceHelm holds the options for
                            a chart.
                          properties:
                            apiVersions:
                              items:
                                type: string
                              type: array
                            fileParameters:
                              items:
                                description: HelmFileParameter is one --set-file.
                                properties:
                                  name:
                                    type: string
                                  path:
                                    type: string
                                type: object
                              type: array
                            ignoreMissingValueFiles:
                              type: boolean
                            kubeVersion:
                              type: string
                            namespace:
                              type: string
                            parameters:
                              items:
                                description: HelmParameter is one --set, or --set-string
                                  with ForceString.
                                properties:
                                  forceString:
                                    type: boolean
                                  name:
                                    type: string
                                  value:
                                    type: string
                                type: object
                              type: array
                            passCredentials:
                              type: boolean
                            releaseName:
                              type: string
                            skipCrds:
                              type: boolean
                            skipSchemaValidation:
                              type: boolean
                            skipTests:
                              type: boolean
                            valueFiles:
                              items:
                                type: string
                              type: array
                            values:
                              type: string
                            valuesObject:
                              description: ValuesObject takes the place of Values
                                when set.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            version:
                              type: string
                          type: object
                        kustomize:
                          description: ApplicationSourceKustomize holds edits made
                            to a kustomization before it is built.
                          properties:
                            apiVersions:
                              items:
                                type: string
                              type: array
                            commonAnnotations:
                              additionalProperties:
                                type: string
                              type: object
                            commonAnnotationsEnvsubst:
                              type: boolean
                            commonLabels:
                              additionalProperties:
                                type: string
                              type: object
                            components:
                              items:
                                type: string
                              type: array
                            forceCommonAnnotations:
                              type: boolean
                            forceCommonLabels:
                              type: boolean
                            ignoreMissingComponents:
                              type: boolean
                            images:
                              items:
                                type: string
                              type: array
                            kubeVersion:
                              type: string
                            labelIncludeTemplates:
                              type: boolean
                            labelWithoutSelector:
                              type: boolean
                            namePrefix:
                              type: string
                            nameSuffix:
                              type: string
                            namespace:
                              type: string
                            patches:
                              items:
                                description: KustomizePatch is an entry of a kustomization's
                                  patches.
                                properties:
                                  options:
                                    additionalProperties:
                                      type: boolean
                                    type: object
                                  patch:
                                    type: string
                                  path:
                                    type: string
                                  target:
                                    description: KustomizeSelector picks the objects
                                      that a patch applies to.
                                    properties:
                                      annotationSelector:
                                        type: string
                                      group:
                                        type: string
                                      kind:
                                        type: string
                                      labelSelector:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      version:
                                        type: string
                                    type: object
                                type: object
                              type: array
                            replicas:
                              items:
                                description: KustomizeReplica sets the replica count
                                  of the workloads with a name.
                                properties:
                                  count:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                                  name:
                                    type: string
                                required:
                                - count
                                - name
                                type: object
                              type: array
                            version:
                              type: string
                          type: object
                        name:
                          type: string
                        path:
                          description: Path is the folder within a Git repository
                            or OCI artifact.
                          type: string
                        plugin:
                          description: Plugin is not supported, and is reported when
                            set.
                          properties:
                            env:
                              items:
                                description: Info is a named piece of text.
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            name:
                              type: string
                            parameters:
                              items:
                                description: PluginParameter is an argument of a config-management
                                  plugin.
                                properties:
                                  array:
                                    items:
                                      type: string
                                    type: array
                                  map:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  name:
                                    type: string
                                  string:
                                    type: string
                                type: object
                              type: array
                          type: object
                        ref:
                          description: Ref lets other sources read this one's files
                            as $REF/path.
                          type: string
                        repoURL:
                          description: RepoURL is a Git repository, a Helm repository
                            or an OCI reference.
                          type: string
                        tagPrefix:
                          description: TagPrefix limits a version range to the tags
                            that begin with it.
                          type: string
                        targetRevision:
                          description: TargetRevision is a branch, tag, commit, version
                            or version range. Empty means HEAD.
                          type: string
                      required:
                      - repoURL
                      type: object
                    type: array
                  syncOptions:
                    items:
                      type: string
                    type: array
                  syncStrategy:
                    description: SyncStrategy is Apply, which runs no hooks, or Hook,
                      the default.
                    properties:
                      apply:
                        description: SyncStrategyOptions holds the options that both
                          strategies have.
                        properties:
                          force:
                            description: Force deletes and creates again an object
                              that cannot be changed in place.
                            type: boolean
                        type: object
                      hook:
                        description: SyncStrategyOptions holds the options that both
                          strategies have.
                        properties:
                          force:
                            description: Force deletes and creates again an object
                              that cannot be changed in place.
                            type: boolean
                        type: object
                    type: object
                type: object
            type: object
          spec:
            description: ApplicationSpec says what to deploy, where, and when.
            properties:
              destination:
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
              ignoreDifferences:
                items:
                  description: ResourceIgnoreDifferences names fields of some objects
                    that never count as drift.
                  properties:
                    group:
                      type: string
                    jqPathExpressions:
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      items:
                        type: string
                      type: array
                    kind:
                      type: string
                    managedFieldsManagers:
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              info:
                description: Info is free text shown with the Application.
                items:
                  description: Info is a named piece of text.
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
              project:
                description: Project names the AppProject whose rules apply.
                type: string
              revisionHistoryLimit:
                description: 'RevisionHistoryLimit is how many syncs the history keeps:
                  10 if unset.'
                format: int64
                type: integer
              source:
                description: Source is where the manifests come from. Sources takes
                  its place when set.
                properties:
                  chart:
                    description: Chart is the chart's name in a Helm repository.
                    type: string
                  directory:
                    description: ApplicationSourceDirectory holds the options for
                      a folder of YAML, JSON and Jsonnet files.
                    properties:
                      exclude:
                        type: string
                      include:
                        type: string
                      jsonnet:
                        description: ApplicationSourceJsonnet holds Jsonnet's variables,
                          arguments and library folders.
                        properties:
                          extVars:
                            items:
                              description: JsonnetVar is a string, or with Code an
                                expression, handed to Jsonnet.
                              properties:
                                code:
                                  type: boolean
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          libs:
                            items:
                              type: string
                            type: array
                          tlas:
                            items:
                              description: JsonnetVar is a string, or with Code an
                                expression, handed to Jsonnet.
                              properties:
                                code:
                                  type: boolean
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                        type: object
                      recurse:
                        type: boolean
                    type: object
                  helm:
                    description: ApplicationSourceHelm holds the options for a chart.
                    properties:
                      apiVersions:
                        items:
                          type: string
                        type: array
                      fileParameters:
                        items:
                          description: HelmFileParameter is one --set-file.
                          properties:
                            name:
                              type: string
                            path:
                              type: string
                          type: object
                        type: array
                      ignoreMissingValueFiles:
                        type: boolean
                      kubeVersion:
                        type: string
                      namespace:
                        type: string
                      parameters:
                        items:
                          description: HelmParameter is one --set, or --set-string
                            with ForceString.
                          properties:
                            forceString:
                              type: boolean
                            name:
                              type: string
                            value:
                              type: string
                          type: object
                        type: array
                      passCredentials:
                        type: boolean
                      releaseName:
                        type: string
                      skipCrds:
                        type: boolean
                      skipSchemaValidation:
                        type: boolean
                      skipTests:
                        type: boolean
                      valueFiles:
                        items:
                          type: string
                        type: array
                      values:
                        type: string
                      valuesObject:
                        description: ValuesObject takes the place of Values when set.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      version:
                        type: string
                    type: object
                  kustomize:
                    description: ApplicationSourceKustomize holds edits made to a
                      kustomization before it is built.
                    properties:
                      apiVersions:
                        items:
                          type: string
                        type: array
                      commonAnnotations:
                        additionalProperties:
                          type: string
                        type: object
                      commonAnnotationsEnvsubst:
                        type: boolean
                      commonLabels:
                        additionalProperties:
                          type: string
                        type: object
                      components:
                        items:
                          type: string
                        type: array
                      forceCommonAnnotations:
                        type: boolean
                      forceCommonLabels:
                        type: boolean
                      ignoreMissingComponents:
                        type: boolean
                      images:
                        items:
                          type: string
                        type: array
                      kubeVersion:
                        type: string
                      labelIncludeTemplates:
                        type: boolean
                      labelWithoutSelector:
                        type: boolean
                      namePrefix:
                        type: string
                      nameSuffix:
                        type: string
                      namespace:
                        type: string
                      patches:
                        items:
                          description: KustomizePatch is an entry of a kustomization's
                            patches.
                          properties:
                            options:
                              additionalProperties:
                                type: boolean
                              type: object
                            patch:
                              type: string
                            path:
                              type: string
                            target:
                              description: KustomizeSelector picks the objects that
                                a patch applies to.
                              properties:
                                annotationSelector:
                                  type: string
                                group:
                                  type: string
                                kind:
                                  type: string
                                labelSelector:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  type: string
                                version:
                                  type: string
                              type: object
                          type: object
                        type: array
                      replicas:
                        items:
                          description: KustomizeReplica sets the replica count of
                            the workloads with a name.
                          properties:
                            count:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                            name:
                              type: string
                          required:
                          - count
                          - name
                          type: object
                        type: array
                      version:
                        type: string
                    type: object
                  name:
                    type: string
                  path:
                    description: Path is the folder within a Git repository or OCI
                      artifact.
                    type: string
                  plugin:
                    description: Plugin is not supported, and is reported when set.
                    properties:
                      env:
                        items:
                          description: Info is a named piece of text.
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                      name:
                        type: string
                      parameters:
                        items:
                          description: PluginParameter is an argument of a config-management
                            plugin.
                          properties:
                            array:
                              items:
                                type: string
                              type: array
                            map:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            string:
                              type: string
                          type: object
                        type: array
                    type: object
                  ref:
                    description: Ref lets other sources read this one's files as $REF/path.
                    type: string
                  repoURL:
                    description: RepoURL is a Git repository, a Helm repository or
                      an OCI reference.
                    type: string
                  tagPrefix:
                    description: TagPrefix limits a version range to the tags that
                      begin with it.
                    type: string
                  targetRevision:
                    description: TargetRevision is a branch, tag, commit, version
                      or version range. Empty means HEAD.
                    type: string
                required:
                - repoURL
                type: object
              sourceHydrator:
                description: SourceHydrator is not supported, and is reported when
                  set.
                properties:
                  drySource:
                    description: DrySource is the input of a SourceHydrator.
                    properties:
                      directory:
                        description: ApplicationSourceDirectory holds the options
                          for a folder of YAML, JSON and Jsonnet files.
                        properties:
                          exclude:
                            type: string
                          include:
                            type: string
                          jsonnet:
                            description: ApplicationSourceJsonnet holds Jsonnet's
                              variables, arguments and library folders.
                            properties:
                              extVars:
                                items:
                                  description: JsonnetVar is a string, or with Code
                                    an expression, handed to Jsonnet.
                                  properties:
                                    code:
                                      type: boolean
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              libs:
                                items:
                                  type: string
                                type: array
                              tlas:
                                items:
                                  description: JsonnetVar is a string, or with Code
                                    an expression, handed to Jsonnet.
                                  properties:
                                    code:
                                      type: boolean
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                            type: object
                          recurse:
                            type: boolean
                        type: object
                      helm:
                        description: ApplicationSourceHelm holds the options for a
                          chart.
                        properties:
                          apiVersions:
                            items:
                              type: string
                            type: array
                          fileParameters:
                            items:
                              description: HelmFileParameter is one --set-file.
                              properties:
                                name:
                                  type: string
                                path:
                                  type: string
                              type: object
                            type: array
                          ignoreMissingValueFiles:
                            type: boolean
                          kubeVersion:
                            type: string
                          namespace:
                            type: string
                          parameters:
                            items:
                              description: HelmParameter is one --set, or --set-string
                                with ForceString.
                              properties:
                                forceString:
                                  type: boolean
                                name:
                                  type: string
                                value:
                                  type: string
                              type: object
                            type: array
                          passCredentials:
                            type: boolean
                          releaseName:
                            type: string
                          skipCrds:
                            type: boolean
                          skipSchemaValidation:
                            type: boolean
                          skipTests:
                            type: boolean
                          valueFiles:
                            items:
                              type: string
                            type: array
                          values:
                            type: string
                          valuesObject:
                            description: ValuesObject takes the place of Values when
                              set.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          version:
                            type: string
                        type: object
                      kustomize:
                        description: ApplicationSourceKustomize holds edits made to
                          a kustomization before it is built.
                        properties:
                          apiVersions:
                            items:
                              type: string
                            type: array
                          commonAnnotations:
                            additionalProperties:
                              type: string
                            type: object
                          commonAnnotationsEnvsubst:
                            type: boolean
                          commonLabels:
                            additionalProperties:
                              type: string
                            type: object
                          components:
                            items:
                              type: string
                            type: array
                          forceCommonAnnotations:
                            type: boolean
                          forceCommonLabels:
                            type: boolean
                          ignoreMissingComponents:
                            type: boolean
                          images:
                            items:
                              type: string
                            type: array
                          kubeVersion:
                            type: string
                          labelIncludeTemplates:
                            type: boolean
                          labelWithoutSelector:
                            type: boolean
                          namePrefix:
                            type: string
                          nameSuffix:
                            type: string
                          namespace:
                            type: string
                          patches:
                            items:
                              description: KustomizePatch is an entry of a kustomization's
                                patches.
                              properties:
                                options:
                                  additionalProperties:
                                    type: boolean
                                  type: object
                                patch:
                                  type: string
                                path:
                                  type: string
                                target:
                                  description: KustomizeSelector picks the objects
                                    that a patch applies to.
                                  properties:
                                    annotationSelector:
                                      type: string
                                    group:
                                      type: string
                                    kind:
                                      type: string
                                    labelSelector:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    version:
                                      type: string
                                  type: object
                              type: object
                            type: array
                          replicas:
                            items:
                              description: KustomizeReplica sets the replica count
                                of the workloads with a name.
                              properties:
                                count:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                name:
                                  type: string
                              required:
                              - count
                              - name
                              type: object
                            type: array
                          version:
                            type: string
                        type: object
                      path:
                        type: string
                      plugin:
                        description: ApplicationSourcePlugin names a config-management
                          plugin.
                        properties:
                          env:
                            items:
                              description: Info is a named piece of text.
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          name:
                            type: string
                          parameters:
                            items:
                              description: PluginParameter is an argument of a config-management
                                plugin.
                              properties:
                                array:
                                  items:
                                    type: string
                                  type: array
                                map:
                                  additionalProperties:
                                    type: string
                                  type: object
                                name:
                                  type: string
                                string:
                                  type: string
                              type: object
                            type: array
                        type: object
                      repoURL:
                        type: string
                      targetRevision:
                        type: string
                    required:
                    - path
                    - repoURL
                    - targetRevision
                    type: object
                  hydrateTo:
                    description: HydrateTo is the branch that a SourceHydrator writes.
                    properties:
                      targetBranch:
                        type: string
                    required:
                    - targetBranch
                    type: object
                  syncSource:
                    description: SyncSource is the branch that a SourceHydrator's
                      output is deployed from.
                    properties:
                      path:
                        type: string
                      repoURL:
                        type: string
                      targetBranch:
                        type: string
                    required:
                    - path
                    - targetBranch
                    type: object
                required:
                - drySource
                - syncSource
                type: object
              sources:
                items:
                  description: ApplicationSource is a place that holds manifests,
                    and how to render them.
                  properties:
                    chart:
                      description: Chart is the chart's name in a Helm repository.
                      type: string
                    directory:
                      description: ApplicationSourceDirectory holds the options for
                        a folder of YAML, JSON and Jsonnet files.
                      properties:
                        exclude:
                          type: string
                        include:
                          type: string
                        jsonnet:
                          description: ApplicationSourceJsonnet holds Jsonnet's variables,
                            arguments and library folders.
                          properties:
                            extVars:
                              items:
                                description: JsonnetVar is a string, or with Code
                                  an expression, handed to Jsonnet.
                                properties:
                                  code:
                                    type: boolean
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            libs:
                              items:
                                type: string
                              type: array
                            tlas:
                              items:
                                description: JsonnetVar is a string, or with Code
                                  an expression, handed to Jsonnet.
                                properties:
                                  code:
                                    type: boolean
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                          type: object
                        recurse:
                          type: boolean
                      type: object
                    helm:
                      description: ApplicationSourceHelm holds the options for a chart.
                      properties:
                        apiVersions:
                          items:
                            type: string
                          type: array
                        fileParameters:
                          items:
                            description: HelmFileParameter is one --set-file.
                            properties:
                              name:
                                type: string
                              path:
                                type: string
                            type: object
                          type: array
                        ignoreMissingValueFiles:
                          type: boolean
                        kubeVersion:
                          type: string
                        namespace:
                          type: string
                        parameters:
                          items:
                            description: HelmParameter is one --set, or --set-string
                              with ForceString.
                            properties:
                              forceString:
                                type: boolean
                              name:
                                type: string
                              value:
                                type: string
                            type: object
                          type: array
                        passCredentials:
                          type: boolean
                        releaseName:
                          type: string
                        skipCrds:
                          type: boolean
                        skipSchemaValidation:
                          type: boolean
                        skipTests:
                          type: boolean
                        valueFiles:
                          items:
                            type: string
                          type: array
                        values:
                          type: string
                        valuesObject:
                          description: ValuesObject takes the place of Values when
                            set.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        version:
                          type: string
                      type: object
                    kustomize:
                      description: ApplicationSourceKustomize holds edits made to
                        a kustomization before it is built.
                      properties:
                        apiVersions:
                          items:
                            type: string
                          type: array
                        commonAnnotations:
                          additionalProperties:
                            type: string
                          type: object
                        commonAnnotationsEnvsubst:
                          type: boolean
                        commonLabels:
                          additionalProperties:
                            type: string
                          type: object
                        components:
                          items:
                            type: string
                          type: array
                        forceCommonAnnotations:
                          type: boolean
                        forceCommonLabels:
                          type: boolean
                        ignoreMissingComponents:
                          type: boolean
                        images:
                          items:
                            type: string
                          type: array
                        kubeVersion:
                          type: string
                        labelIncludeTemplates:
                          type: boolean
                        labelWithoutSelector:
                          type: boolean
                        namePrefix:
                          type: string
                        nameSuffix:
                          type: string
                        namespace:
                          type: string
                        patches:
                          items:
                            description: KustomizePatch is an entry of a kustomization's
                              patches.
                            properties:
                              options:
                                additionalProperties:
                                  type: boolean
                                type: object
                              patch:
                                type: string
                              path:
                                type: string
                              target:
                                description: KustomizeSelector picks the objects that
                                  a patch applies to.
                                properties:
                                  annotationSelector:
                                    type: string
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  labelSelector:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                  version:
                                    type: string
                                type: object
                            type: object
                          type: array
                        replicas:
                          items:
                            description: KustomizeReplica sets the replica count of
                              the workloads with a name.
                            properties:
                              count:
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        version:
                          type: string
                      type: object
                    name:
                      type: string
                    path:
                      description: Path is the folder within a Git repository or OCI
                        artifact.
                      type: string
                    plugin:
                      description: Plugin is not supported, and is reported when set.
                      properties:
                        env:
                          items:
                            description: Info is a named piece of text.
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        name:
                          type: string
                        parameters:
                          items:
                            description: PluginParameter is an argument of a config-management
                              plugin.
                            properties:
                              array:
                                items:
                                  type: string
                                type: array
                              map:
                                additionalProperties:
                                  type: string
                                type: object
                              name:
                                type: string
                              string:
                                type: string
                            type: object
                          type: array
                      type: object
                    ref:
                      description: Ref lets other sources read this one's files as
                        $REF/path.
                      type: string
                    repoURL:
                      description: RepoURL is a Git repository, a Helm repository
                        or an OCI reference.
                      type: string
                    tagPrefix:
                      description: TagPrefix limits a version range to the tags that
                        begin with it.
                      type: string
                    targetRevision:
                      description: TargetRevision is a branch, tag, commit, version
                        or version range. Empty means HEAD.
                      type: string
                  required:
                  - repoURL
                  type: object
                type: array
              syncPolicy:
                description: SyncPolicy says when and how syncs happen.
                properties:
                  automated:
                    description: SyncPolicyAutomated makes every new revision sync
                      by itself.
                    properties:
                      allowEmpty:
                        description: AllowEmpty permits a sync that leaves the Application
                          with no object.
                        type: boolean
                      enabled:
                        description: Enabled set to false turns automated sync off.
                        type: boolean
                      prune:
                        description: Prune deletes objects that the source no longer
                          has.
                        type: boolean
                      selfHeal:
                        description: SelfHeal reverts changes made in the cluster.
                        type: boolean
                    type: object
                  managedNamespaceMetadata:
                    description: ManagedNamespaceMetadata is put on a namespace made
                      by CreateNamespace=true.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  retry:
                    description: RetryStrategy says how often a failed sync is tried
                      again.
                    properties:
                      backoff:
                        description: Backoff is the wait between retries. A duration
                          with no unit is in seconds.
                        properties:
                          duration:
                            type: string
                          factor:
                            format: int64
                            type: integer
                          maxDuration:
                            type: string
                        type: object
                      limit:
                        description: Limit is the number of retries. A negative number
                          means no limit.
                        format: int64
                        type: integer
                      refresh:
                        description: Refresh makes each retry take the newest revision.
                        type: boolean
                    type: object
                  syncOptions:
                    description: SyncOptions are Name=value switches such as CreateNamespace=true.
                    items:
                      type: string
                    type: array
                type: object
            required:
            - destination
            - project
            type: object
          status:
            description: |-
              Status is written by the controller alone. It is one opaque value to the
              API server, which makes each write several times cheaper.
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
