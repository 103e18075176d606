---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clustersettings.slipway.dev
spec:
  group: slipway.dev
  names:
    kind: ClusterSettings
    listKind: ClusterSettingsList
    plural: clustersettings
    singular: clustersetting
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterSettings holds what an operator can change for the whole
          cluster.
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
            description: SettingsSpec holds the settings. One that is not set has
              its default.
            properties:
              attestation:
                description: AttestationPolicy says which machines are trusted. With
                  no states, none is attested.
                properties:
                  endorsementKeys:
                    items:
                      description: Fingerprint is the SHA-256 of a public key's DER
                        form.
                      pattern: ^sha256:[0-9a-f]{64}$
                      type: string
                    type: array
                  states:
                    items:
                      description: BootState is what a TPM holds after one trusted
                        way of booting.
                      properties:
                        name:
                          type: string
                        pcrs:
                          additionalProperties:
                            type: string
                          description: PCRs maps the number of a register to its SHA-256
                            value in hex. Registers that are left out may hold anything.
                          minProperties: 1
                          type: object
                      required:
                      - name
                      - pcrs
                      type: object
                    type: array
                  unattestedKeys:
                    description: UnattestedKeys are the fingerprints of the node keys
                      that are let in without a TPM's proof.
                    items:
                      description: Fingerprint is the SHA-256 of a public key's DER
                        form.
                      pattern: ^sha256:[0-9a-f]{64}$
                      type: string
                    type: array
                type: object
              backup:
                description: BackupSettings schedule the backups that each manager
                  takes by itself.
                properties:
                  every:
                    description: Every is the time between backups. Without it, none
                      is taken.
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of at least 1m
                      rule: duration(self) >= duration('1m')
                  folder:
                    description: 'Folder is an absolute path that exists on every
                      manager: by default, backups in its data folder.'
                    pattern: ^/
                    type: string
                  keep:
                    description: 'Keep is the number of backups that each manager
                      keeps: 7 by default.'
                    format: int32
                    minimum: 1
                    type: integer
                  recipients:
                    description: Recipients are the public keys of age that open the
                      backups.
                    items:
                      pattern: ^age1[a-z0-9]+$
                      type: string
                    type: array
                type: object
                x-kubernetes-validations:
                - message: scheduled backups need a recipient
                  rule: '!has(self.every) || has(self.recipients)'
              ca:
                description: CASettings say how certificates are issued.
                properties:
                  external:
                    description: External signs the nodes' certificates in place of
                      the managers. A change of its root starts a rotation.
                    properties:
                      caCert:
                        description: CACert is the certificate, in PEM, under which
                          it signs.
                        minLength: 1
                        type: string
                      label:
                        type: string
                      profile:
                        description: Profile and Label are sent with each request.
                        type: string
                      urls:
                        description: URLs are tried in order. Each is that of a sign
                          endpoint.
                        items:
                          pattern: ^https://
                          type: string
                        minItems: 1
                        type: array
                    required:
                    - caCert
                    - urls
                    type: object
                  generation:
                    description: Generation is raised to rotate every authority, and
                      the key of the service accounts.
                    format: int64
                    minimum: 0
                    type: integer
                  nodeCertExpiry:
                    description: 'NodeCertExpiry is how long the certificates of a
                      machine and its components last: a year by default.'
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration between 1m and 43800h
                      rule: duration(self) >= duration('1m') && duration(self) <=
                        duration('43800h')
                type: object
              encryption:
                description: EncryptionSettings say what is encrypted between machines
                  and at rest.
                properties:
                  autolock:
                    description: Autolock has each manager keep its keys encrypted
                      with the unlock key.
                    type: boolean
                  podKeyGeneration:
                    description: PodKeyGeneration is raised to replace every WireGuard
                      key now.
                    format: int64
                    minimum: 0
                    type: integer
                  podKeyLifetime:
                    description: 'PodKeyLifetime is how long a machine uses one WireGuard
                      key: 24h by default.'
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of at least 10s
                      rule: duration(self) >= duration('10s')
                  podTraffic:
                    description: PodTraffic sends the pods' traffic between machines
                      through WireGuard.
                    type: boolean
                  secretsKeyGeneration:
                    description: SecretsKeyGeneration is raised to encrypt every Secret
                      in etcd with a new key.
                    format: int64
                    minimum: 0
                    type: integer
                  unlockByTPM:
                    description: UnlockByTPM lets a locked manager's TPM give it the
                      unlock key, if it has booted as before.
                    type: boolean
                  unlockKeyGeneration:
                    description: UnlockKeyGeneration is raised after the unlock key
                      has been replaced.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              heartbeatPeriod:
                description: 'HeartbeatPeriod is how often each node reports: 10s
                  by default. A node that misses five reports is down.'
                type: string
                x-kubernetes-validations:
                - message: give a duration between 1s and 10m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('10m')
              join:
                description: JoinSettings say how machines get in.
                properties:
                  approve:
                    description: Approve lists the roles in which a machine waits
                      for an operator's approval.
                    items:
                      description: Role is what a machine does. A manager is a worker
                        that also runs the control plane.
                      enum:
                      - worker
                      - manager
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  tokenLifetime:
                    description: 'TokenLifetime is how long a new join token lasts:
                      24h by default.'
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of at least 1s
                      rule: duration(self) >= duration('1s')
                type: object
              raft:
                description: RaftSettings are passed to etcd. A change restarts its
                  members one at a time.
                properties:
                  electionTick:
                    description: ElectionTick is the number of seconds without a leader
                      after which an election starts.
                    format: int32
                    maximum: 50
                    minimum: 1
                    type: integer
                  heartbeatTick:
                    description: HeartbeatTick is the number of seconds between the
                      leader's heartbeats.
                    format: int32
                    maximum: 5
                    minimum: 1
                    type: integer
                  keepOldSnapshots:
                    description: KeepOldSnapshots is the number of snapshots that
                      are kept besides the newest.
                    format: int32
                    minimum: 0
                    type: integer
                  logEntriesForSlowFollowers:
                    description: LogEntriesForSlowFollowers is the number of log entries
                      that are kept after a snapshot.
                    format: int64
                    minimum: 1
                    type: integer
                  snapshotInterval:
                    description: SnapshotInterval is the number of log entries between
                      snapshots.
                    format: int64
                    minimum: 100
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: electionTick must be at least 5 times heartbeatTick
                  rule: '!has(self.heartbeatTick) || !has(self.electionTick) || self.electionTick
                    >= 5 * self.heartbeatTick'
              taskHistoryLimit:
                description: 'TaskHistoryLimit is how many tasks are kept for each
                  slot of a service, the present one included: 5 by default, all if
                  negative.'
                format: int32
                type: integer
              upgrade:
                description: Upgrade is set while one is under way.
                properties:
                  attempt:
                    description: Attempt rises when the upgrade is resumed, which
                      has a machine that failed try again.
                    format: int32
                    type: integer
                  backup:
                    description: Backup names the file that was taken first, on the
                      operator's computer.
                    type: string
                  components:
                    description: Components take the place of all earlier ones. With
                      none, a machine runs the programs that are installed on it.
                    items:
                      description: Component is one program, or one gzipped tar archive
                        of them.
                      properties:
                        extract:
                          type: boolean
                        hash:
                          type: string
                        installPath:
                          type: string
                        url:
                          type: string
                      required:
                      - hash
                      - installPath
                      - url
                      type: object
                    type: array
                  drained:
                    additionalProperties:
                      type: string
                    description: Drained maps each node that the upgrade has drained
                      to the availability that it is to get back.
                    type: object
                  id:
                    pattern: ^[a-z0-9]{1,32}$
                    type: string
                  kubernetesVersion:
                    description: KubernetesVersion, if set, is the one that the programs
                      must have.
                    type: string
                  turn:
                    description: Turn names the node that may start the programs.
                    type: string
                required:
                - attempt
                - id
                type: object
            type: object
          status:
            description: SettingsStatus tells what was fixed when the cluster was
              made, and how its keys stand.
            properties:
              clusterID:
                type: string
              conformanceMode:
                type: boolean
              keys:
                description: KeysStatus is the leading manager's account of the cluster's
                  keys.
                properties:
                  caGeneration:
                    description: CAGeneration and SecretsKeyGeneration are the values
                      of the spec for which a rotation was last begun.
                    format: int64
                    type: integer
                  externalRoot:
                    description: ExternalRoot is the certificate, in PEM, of the external
                      CA that signs for nodes.
                    type: string
                  holders:
                    description: Holders are the machines that have had the keys of
                      the present authorities.
                    items:
                      description: KeyHolder is a machine that is or was a manager.
                      properties:
                        former:
                          description: Former is true once it is no manager.
                          type: boolean
                        key:
                          description: Fingerprint is the SHA-256 of a public key's
                            DER form.
                          pattern: ^sha256:[0-9a-f]{64}$
                          type: string
                        name:
                          type: string
                        revision:
                          description: Revision is the last that it may have seen.
                          format: int64
                          type: integer
                      required:
                      - key
                      - name
                      - revision
                      type: object
                    type: array
                  message:
                    description: Message says why a rotation that the spec asks for
                      has not begun.
                    type: string
                  revision:
                    description: Revision rises with each change of the keys. Each
                      step of a rotation is one.
                    format: int64
                    type: integer
                  root:
                    description: Root is the certificate, in PEM, under which the
                      Kubernetes API is served.
                    type: string
                  rootExpiresAt:
                    description: RootExpires is when the first of the authorities
                      ends.
                    format: date-time
                    type: string
                  rotation:
                    description: Rotation is set while one is under way.
                    properties:
                      done:
                        description: Done of the Total machines that take part have
                          finished this step.
                        format: int32
                        type: integer
                      kind:
                        description: RotationKind says what is being replaced.
                        type: string
                      message:
                        description: Message says what it waits for.
                        type: string
                      step:
                        description: RotationStep is a state that every machine reaches
                          before any goes on to the next.
                        type: string
                      total:
                        format: int32
                        type: integer
                      turn:
                        description: Turn names the one machine that may restart its
                          components.
                        type: string
                    required:
                    - done
                    - kind
                    - step
                    - total
                    type: object
                  secretsKeyGeneration:
                    format: int64
                    type: integer
                type: object
              name:
                type: string
              ownerID:
                type: string
            type: object
        required:
        - metadata
        type: object
        x-kubernetes-validations:
        - message: the one ClusterSettings is named default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
