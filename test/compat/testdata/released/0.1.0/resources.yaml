apiVersion: v1
items:
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    annotations:
      slipway.dev/auto-rollback: "true"
    creationTimestamp: "2026-12-31T01:18:41Z"
    generation: 3
    name: plain
    namespace: slipway
    resourceVersion: "323"
    uid: f76cfde9-4474-46a2-97e5-e3f8295bfbd4
  spec:
    destination:
      namespace: shop
      server: https://kubernetes.default.svc
    project: default
    source:
      path: .
      repoURL: upload://plain
      targetRevision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
    syncPolicy:
      automated:
        prune: true
        selfHeal: true
      syncOptions:
      - CreateNamespace=true
  status:
    controllerNamespace: slipway
    health:
      lastTransitionTime: "2026-12-31T01:18:42Z"
      status: Healthy
    history:
    - deployStartedAt: "2026-12-31T01:18:41Z"
      deployedAt: "2026-12-31T01:18:42Z"
      id: 0
      initiatedBy:
        automated: true
      revision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
      source:
        path: .
        repoURL: upload://plain
        targetRevision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
    operationState:
      finishedAt: "2026-12-31T01:18:42Z"
      message: successfully synced (all tasks run)
      operation:
        info:
        - name: slipway.dev/inputs
          value: f5038df7506f20e435127a1a97a2a4a0
        - name: slipway.dev/content
          value: 7653d7dd5016460e3772290441bbb918
        initiatedBy:
          automated: true
        retry: {}
        sync:
          prune: true
          revision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
          syncOptions:
          - CreateNamespace=true
      phase: Succeeded
      startedAt: "2026-12-31T01:18:41Z"
      syncResult:
        resources:
        - group: ""
          hookPhase: Succeeded
          kind: Secret
          message: secret/sealed created
          name: sealed
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1
        - group: ""
          hookPhase: Succeeded
          kind: ConfigMap
          message: configmap/plain created
          name: plain
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1
        revision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
        source:
          path: .
          repoURL: upload://plain
          targetRevision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
    reconciledAt: "2026-12-31T01:18:42Z"
    resources:
    - kind: ConfigMap
      name: plain
      namespace: shop
      status: Synced
      version: v1
    - kind: Secret
      name: sealed
      namespace: shop
      status: Synced
      version: v1
    sourceType: Directory
    summary: {}
    sync:
      comparedTo:
        destination:
          namespace: shop
          server: https://kubernetes.default.svc
        source:
          path: .
          repoURL: upload://plain
          targetRevision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
      revision: sha256:c53bd2e2202ae38bc681f5b7d551643107774a662060e9853241dab91789a7d1
      status: Synced
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    annotations:
      slipway.dev/auto-rollback: "true"
    creationTimestamp: "2026-12-31T01:18:42Z"
    generation: 3
    name: rendered
    namespace: slipway
    resourceVersion: "332"
    uid: 49878c36-a391-4341-a390-217a5e4e2ec5
  spec:
    destination:
      namespace: shop
      server: https://kubernetes.default.svc
    project: default
    source:
      helm:
        parameters:
        - name: text
          value: from-a-chart
      path: .
      repoURL: upload://rendered
      targetRevision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
    syncPolicy:
      automated:
        prune: true
        selfHeal: true
      syncOptions:
      - CreateNamespace=true
  status:
    controllerNamespace: slipway
    health:
      lastTransitionTime: "2026-12-31T01:18:42Z"
      status: Healthy
    history:
    - deployStartedAt: "2026-12-31T01:18:42Z"
      deployedAt: "2026-12-31T01:18:42Z"
      id: 0
      initiatedBy:
        automated: true
      revision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
      source:
        helm:
          parameters:
          - name: text
            value: from-a-chart
        path: .
        repoURL: upload://rendered
        targetRevision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
    operationState:
      finishedAt: "2026-12-31T01:18:42Z"
      message: successfully synced (all tasks run)
      operation:
        info:
        - name: slipway.dev/inputs
          value: f750d9bd4cdfb2aae9f399b65d3a99fd
        - name: slipway.dev/content
          value: c04af87130c4bbdb7e98ba8ee91cb69d
        initiatedBy:
          automated: true
        retry: {}
        sync:
          prune: true
          revision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
          syncOptions:
          - CreateNamespace=true
      phase: Succeeded
      startedAt: "2026-12-31T01:18:42Z"
      syncResult:
        resources:
        - group: ""
          hookPhase: Succeeded
          kind: ConfigMap
          message: configmap/rendered created
          name: rendered
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1
        revision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
        source:
          helm:
            parameters:
            - name: text
              value: from-a-chart
          path: .
          repoURL: upload://rendered
          targetRevision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
    reconciledAt: "2026-12-31T01:18:42Z"
    resources:
    - kind: ConfigMap
      name: rendered
      namespace: shop
      status: Synced
      version: v1
    sourceType: Helm
    summary: {}
    sync:
      comparedTo:
        destination:
          namespace: shop
          server: https://kubernetes.default.svc
        source:
          helm:
            parameters:
            - name: text
              value: from-a-chart
          path: .
          repoURL: upload://rendered
          targetRevision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
      revision: sha256:0a38c9c790a6d6df0870f5e0617de757cafd4446c43cd96ef7e330a741860371
      status: Synced
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    creationTimestamp: "2026-12-31T01:18:43Z"
    finalizers:
    - resources-finalizer.argocd.argoproj.io
    generation: 2
    name: shop-north
    namespace: slipway
    ownerReferences:
    - apiVersion: argoproj.io/v1alpha1
      blockOwnerDeletion: true
      controller: true
      kind: ApplicationSet
      name: regions
      uid: cad68d1d-91a1-43bb-86b5-2426d0a9ff84
    resourceVersion: "350"
    uid: c334bdb6-0c92-4d2e-ad0e-40ffcd481053
  spec:
    destination:
      namespace: shop
      server: https://kubernetes.default.svc
    project: default
    source:
      path: north
      repoURL: file:///srv/git/shop
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T01:18:43Z"
      message: 'file:///srv/git/shop: the path is not beneath a folder that the server
        may read repositories from: see its flag --allow-file-root'
      type: ComparisonError
    controllerNamespace: slipway
    health:
      lastTransitionTime: "2026-12-31T01:18:43Z"
      status: Unknown
    reconciledAt: "2026-12-31T01:18:43Z"
    summary: {}
    sync:
      comparedTo:
        destination:
          namespace: shop
          server: https://kubernetes.default.svc
        source:
          path: north
          repoURL: file:///srv/git/shop
      status: Unknown
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    annotations:
      slipway.dev/auto-rollback: "true"
    creationTimestamp: "2026-12-31T01:18:44Z"
    generation: 7
    name: stack
    namespace: slipway
    resourceVersion: "398"
    uid: e5572cb3-6d25-4896-be7b-76dcaa18b048
  operation:
    initiatedBy:
      automated: true
    retry: {}
    sync:
      prune: true
      revision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
      syncOptions:
      - CreateNamespace=true
  spec:
    destination:
      namespace: shop
      server: https://kubernetes.default.svc
    project: default
    source:
      path: .
      repoURL: upload://stack
      targetRevision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
    syncPolicy:
      automated:
        prune: true
        selfHeal: true
      syncOptions:
      - CreateNamespace=true
  status:
    controllerNamespace: slipway
    health:
      lastTransitionTime: "2026-12-31T01:18:44Z"
      message: 'StackService shop/stack-web: no node can run pods, since the cluster
        has none'
      status: Progressing
    operationState:
      message: 'waiting for healthy state of StackService shop/stack-web: no node
        can run pods, since the cluster has none'
      operation:
        info:
        - name: slipway.dev/inputs
          value: be08b8a4f2f429bad756dfada109d7e9
        - name: slipway.dev/attempt
          value: "2026-12-31T01:18:44.641221615Z"
        - name: slipway.dev/content
          value: 3b4fe8b00a30622322d77e363bdb15b9
        - name: slipway.dev/created
          value: |
            /Secret shop/stack-word
            /ConfigMap shop/stack-page
            slipway.dev/StackService shop/stack-web
            slipway.dev/StackNetwork shop/stack-back
        initiatedBy:
          automated: true
        retry: {}
        sync:
          prune: true
          revision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
          syncOptions:
          - CreateNamespace=true
      phase: Running
      startedAt: "2026-12-31T01:18:44Z"
      syncResult:
        resources:
        - group: ""
          hookPhase: Succeeded
          kind: Secret
          message: secret/stack-word created
          name: stack-word
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1
        - group: ""
          hookPhase: Succeeded
          kind: ConfigMap
          message: configmap/stack-page created
          name: stack-page
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1
        - group: slipway.dev
          hookPhase: Running
          kind: StackService
          message: stackservice.slipway.dev/stack-web created
          name: stack-web
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1alpha1
        - group: slipway.dev
          hookPhase: Succeeded
          kind: StackNetwork
          message: stacknetwork.slipway.dev/stack-back created
          name: stack-back
          namespace: shop
          status: Synced
          syncPhase: Sync
          version: v1alpha1
        revision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
        source:
          path: .
          repoURL: upload://stack
          targetRevision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
    reconciledAt: "2026-12-31T01:18:46Z"
    resources:
    - kind: ConfigMap
      name: stack-page
      namespace: shop
      status: Synced
      version: v1
    - kind: Secret
      name: stack-word
      namespace: shop
      status: Synced
      version: v1
    - group: slipway.dev
      kind: StackNetwork
      name: stack-back
      namespace: shop
      status: Synced
      version: v1alpha1
    - group: slipway.dev
      health:
        message: '0 of 2 tasks run: task stack_web.1 is pending: no suitable node
          (no nodes available to schedule pods)'
        status: Progressing
      kind: StackService
      name: stack-web
      namespace: shop
      status: Synced
      version: v1alpha1
    sourceType: Stack
    summary: {}
    sync:
      comparedTo:
        destination:
          namespace: shop
          server: https://kubernetes.default.svc
        source:
          path: .
          repoURL: upload://stack
          targetRevision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
      revision: sha256:2100eac30075ebf6130b8ffe4bcc8126d16afdaa1789d6e7ca06b88107887f14
      status: Synced
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"argoproj.io/v1alpha1","kind":"ApplicationSet","metadata":{"annotations":{},"name":"regions","namespace":"slipway"},"spec":{"generators":[{"list":{"elements":[{"region":"north"}]}}],"template":{"metadata":{"name":"shop-{{region}}"},"spec":{"destination":{"namespace":"shop","server":"https://kubernetes.default.svc"},"project":"default","source":{"path":"{{region}}","repoURL":"file:///srv/git/shop"}}}}}
    creationTimestamp: "2026-12-31T01:18:43Z"
    generation: 1
    name: regions
    namespace: slipway
    resourceVersion: "356"
    uid: cad68d1d-91a1-43bb-86b5-2426d0a9ff84
  spec:
    generators:
    - list:
        elements:
        - region: north
    template:
      metadata:
        name: shop-{{region}}
      spec:
        destination:
          namespace: shop
          server: https://kubernetes.default.svc
        project: default
        source:
          path: '{{region}}'
          repoURL: file:///srv/git/shop
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T01:18:43Z"
      message: All Applications are as the generators say
      reason: ApplicationSetUpToDate
      status: "False"
      type: ErrorOccurred
    - lastTransitionTime: "2026-12-31T01:18:43Z"
      message: All Applications are as the generators say
      reason: ApplicationSetUpToDate
      status: "True"
      type: ParametersGenerated
    - lastTransitionTime: "2026-12-31T01:18:43Z"
      message: All Applications are as the generators say
      reason: ApplicationSetUpToDate
      status: "True"
      type: ResourcesUpToDate
    health:
      status: Healthy
    resources:
    - group: argoproj.io
      health:
        status: Unknown
      kind: Application
      name: shop-north
      namespace: slipway
      status: Unknown
      version: v1alpha1
    resourcesCount: 1
- apiVersion: argoproj.io/v1alpha1
  kind: AppProject
  metadata:
    creationTimestamp: "2026-12-31T01:18:41Z"
    generation: 1
    name: default
    namespace: slipway
    resourceVersion: "303"
    uid: 0eb79e60-b226-43a7-974e-fce09c0f39c0
  spec:
    clusterResourceWhitelist:
    - group: '*'
      kind: '*'
    destinations:
    - namespace: '*'
      server: '*'
    sourceRepos:
    - '*'
  status: {}
- apiVersion: argoproj.io/v1alpha1
  kind: AppProject
  metadata:
    creationTimestamp: "2026-12-31T01:18:43Z"
    generation: 3
    name: team
    namespace: slipway
    resourceVersion: "353"
    uid: d5ade4c1-608f-44ed-bfb8-b7ed75448945
  spec:
    destinations:
    - namespace: team-*
      server: https://kubernetes.default.svc
    roles:
    - jwtTokens:
      - iat: 1798679923
        id: robot
      name: robot
      policies:
      - p, proj:team:robot, applications, get, team/*, allow
    sourceRepos:
    - '*'
  status:
    jwtTokensByRole:
      robot:
        items:
        - iat: 1798679923
          id: robot
- apiVersion: slipway.dev/v1alpha1
  kind: StackService
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: stack:slipway.dev/StackService:shop/stack-web
    creationTimestamp: "2026-12-31T01:18:44Z"
    generation: 1
    name: stack-web
    namespace: shop
    resourceVersion: "394"
    uid: 74b0f9b6-3118-49cb-a92c-53b83b24c591
  spec:
    labels:
      com.docker.stack.image: slipway.local/web:1
      com.docker.stack.namespace: stack
    mode: replicated
    name: stack_web
    ports:
    - mode: ingress
      protocol: tcp
      published: 8089
      target: 8080
    replicas: 2
    task:
      container:
        configs:
        - digest: 7ifh0ccd
          name: stack_page
          object: stack-page
          target: page
        env:
        - MESSAGE=kept
        image: slipway.local/web:1
        labels:
          com.docker.stack.namespace: stack
        secrets:
        - digest: 0javex95
          name: stack_word
          object: stack-word
          target: /run/secrets/word
      networks:
      - aliases:
        - web
        network: stack-back
      restart:
        condition: on-failure
    update:
      order: start-first
  status:
    current:
      labels:
        com.docker.stack.image: slipway.local/web:1
        com.docker.stack.namespace: stack
      mode: replicated
      name: stack_web
      ports:
      - mode: ingress
        protocol: tcp
        published: 8089
        target: 8080
      replicas: 2
      task:
        container:
          configs:
          - digest: 7ifh0ccd
            name: stack_page
            object: stack-page
            target: page
          env:
          - MESSAGE=kept
          image: slipway.local/web:1
          labels:
            com.docker.stack.namespace: stack
          secrets:
          - digest: 0javex95
            name: stack_word
            object: stack-word
            target: /run/secrets/word
        networks:
        - aliases:
          - web
          network: stack-back
        restart:
          condition: on-failure
      update:
        order: start-first
    desired: 2
    message: 'task stack_web.1 is pending: no suitable node (no nodes available to
      schedule pods)'
    observedGeneration: 1
    phase: Progressing
    ports:
    - mode: ingress
      protocol: tcp
      published: 8089
      target: 8080
    running: 0
    tasks:
    - changedAt: "2026-12-31T01:18:44.874024Z"
      createdAt: "2026-12-31T01:18:44.874024Z"
      desired: running
      error: no suitable node (no nodes available to schedule pods)
      id: otaqx31atticbw1o2qy6vjnty
      slot: 1
      state: pending
      template: msskxjh5e9
    - changedAt: "2026-12-31T01:18:44.874024Z"
      createdAt: "2026-12-31T01:18:44.874024Z"
      desired: running
      error: no suitable node (no nodes available to schedule pods)
      id: wgv580c8wipxdks10n310shsv
      slot: 2
      state: pending
      template: msskxjh5e9
    tasksMade: 2
    templates:
    - name: msskxjh5e9
      spec:
        container:
          configs:
          - digest: 7ifh0ccd
            name: stack_page
            object: stack-page
            target: page
          env:
          - MESSAGE=kept
          image: slipway.local/web:1
          labels:
            com.docker.stack.namespace: stack
          secrets:
          - digest: 0javex95
            name: stack_word
            object: stack-word
            target: /run/secrets/word
        networks:
        - aliases:
          - web
          network: stack-back
        restart:
          condition: on-failure
    updatedAt: "2026-12-31T01:18:44.874024Z"
    warnings:
    - 'ports: the cluster has given Service stack-web-ingress no load balancer'
- apiVersion: slipway.dev/v1alpha1
  kind: StackNetwork
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: stack:slipway.dev/StackNetwork:shop/stack-back
    creationTimestamp: "2026-12-31T01:18:44Z"
    generation: 1
    name: stack-back
    namespace: shop
    resourceVersion: "369"
    uid: 91f5c611-c756-4bcd-bd7d-929692df6b8b
  spec:
    labels:
      com.docker.stack.namespace: stack
    name: stack_back
- apiVersion: slipway.dev/v1alpha1
  kind: ClusterSettings
  metadata:
    creationTimestamp: "2026-12-31T01:18:40Z"
    generation: 3
    name: default
    resourceVersion: "359"
    uid: b3b388fc-4fdc-4a52-af27-da7993125e61
  spec:
    taskHistoryLimit: 3
  status:
    clusterID: fe334427aa9cac5dedc12f5a458e80c3452f92ddbb5defc90c0bbe035693b8ba
    keys:
      holders:
      - key: sha256:61f8ddee0534c2c62e5f02f96e3d905f433d62b6d348a05ffd59f28eb501493e
        name: frozen
        revision: 0
      root: |
        -----BEGIN CERTIFICATE-----
        MIIBqzCCAVCgAwIBAgIUKxniBhMNKWGLMTMGpehxswX0+sowCgYIKoZIzj0EAwIw
        MzEeMBwGA1UEAxMVa3ViZXJuZXRlcy1zZXJ2aW5nLWNhMREwDwYDVQQFEwhDNDNF
        RzRDUTAeFw0yNjEyMzEwMDE4MjhaFw0zNjEyMjgwMTE4MjhaMDMxHjAcBgNVBAMT
        FWt1YmVybmV0ZXMtc2VydmluZy1jYTERMA8GA1UEBRMIQzQzRUc0Q1EwWTATBgcq
        hkjOPQIBBggqhkjOPQMBBwNCAASe9JEWB3dTl9u1DapcsKWTAQ6ItSPsaTJokSse
        FbMI7eaXkVskTcMjj0afa3lB1rl78crXape3ioWggLG6xDDbo0IwQDAOBgNVHQ8B
        Af8EBAMCAYYwDwYDVR0TAQH/BAUwAwEB/zAdBgNVHQ4EFgQUqoFwDkHTywndmg1i
        51DZZ8BnKCcwCgYIKoZIzj0EAwIDSQAwRgIhAPHhwkTobxdGXkhlyTa4PnwLhyHk
        ZrTQAx9pogPHwUdbAiEA+yio7MxSZ1/IVpkIOWEgJDrcHkIXqjC8lbvfc/uQ9jQ=
        -----END CERTIFICATE-----
      rootExpiresAt: "2036-12-28T01:18:28Z"
    name: slipway
- apiVersion: slipway.dev/v1alpha1
  kind: ClusterMember
  metadata:
    creationTimestamp: "2026-12-31T01:18:40Z"
    generation: 3
    name: frozen
    resourceVersion: "301"
    uid: 4fd01391-961f-4613-9c45-98987cc9226e
  spec:
    apiPort: 6443
    key: sha256:61f8ddee0534c2c62e5f02f96e3d905f433d62b6d348a05ffd59f28eb501493e
    role: manager
    subnet: 10.212.0.0/24
  status:
    attestation:
      message: the cluster has no reference values
      state: unattested
    certificates:
      expiresAt: "2027-12-31T01:18:28Z"
      keysRevision: 0
    raft:
      id: a874c87fd42044f
      leader: true
      learner: false
      message: ""
      reachable: true
    tuning: 44136fa355b3678a
kind: List
metadata:
  resourceVersion: ""
