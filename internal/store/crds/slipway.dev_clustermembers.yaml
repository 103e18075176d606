---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clustermembers.slipway.dev
spec:
  group: slipway.dev
  names:
    kind: ClusterMember
    listKind: ClusterMemberList
    plural: clustermembers
    singular: clustermember
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .status.attestation.state
      name: Attestation
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterMember is the managers' record of a machine, under the name of its
          Node. It is apart from the Node because a kubelet may write to that.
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
            description: MemberSpec says who a machine is and what it is to do.
            properties:
              address:
                description: Address is where other machines reach it. A one-machine
                  cluster has none.
                type: string
              apiPort:
                description: APIPort is that of the Kubernetes API, when it is a manager.
                format: int32
                type: integer
              key:
                description: Key is the node key with which the machine joined. Only
                  its holder is this member.
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              pending:
                description: Pending keeps the machine out until an operator approves
                  it.
                type: boolean
              port:
                description: Port is that of the node API.
                format: int32
                type: integer
              role:
                description: Role is what a machine does. A manager is a worker that
                  also runs the control plane.
                enum:
                - worker
                - manager
                type: string
              subnet:
                description: Subnet holds the addresses of its pods.
                type: string
            required:
            - apiPort
            - key
            - role
            - subnet
            type: object
          status:
            description: MemberStatus is what the managers have seen of a machine.
            properties:
              attestation:
                description: AttestationStatus is the result of a machine's last attestation.
                properties:
                  checkedAt:
                    format: date-time
                    type: string
                  endorsementKey:
                    description: EndorsementKey is that of the TPM which first attested.
                      No other can attest for this member.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  message:
                    description: Message names the boot state that matched, or says
                      why none did.
                    type: string
                  state:
                    description: AttestationState sums up a machine's last attestation.
                    type: string
                required:
                - message
                - state
                type: object
              backup:
                description: BackupStatus tells of a manager's scheduled backups.
                properties:
                  error:
                    description: Error says why the last attempt failed, and is empty
                      if it did not.
                    type: string
                  file:
                    description: File is its path on the manager.
                    type: string
                  takenAt:
                    description: Time is that of the last one that succeeded.
                    format: date-time
                    type: string
                type: object
              certificates:
                description: CertificatesStatus is what a machine last said of its
                  certificates.
                properties:
                  expiresAt:
                    description: Expires is when the first of them ends.
                    format: date-time
                    type: string
                  keysRevision:
                    description: KeysRevision is the revision of the cluster's keys
                      with which all its components run.
                    format: int64
                    type: integer
                required:
                - expiresAt
                - keysRevision
                type: object
              lock:
                description: Lock is set on a manager while autolock is on, or has
                  not been undone there.
                properties:
                  encrypted:
                    description: Encrypted is true if they need the unlock key of
                      UnlockKeyGeneration.
                    type: boolean
                  message:
                    description: Message says what it could not do.
                    type: string
                  tpm:
                    description: TPM is true if its TPM can unseal that key.
                    type: boolean
                  unlockKeyGeneration:
                    format: int64
                    type: integer
                required:
                - encrypted
                - message
                - tpm
                - unlockKeyGeneration
                type: object
              raft:
                description: Raft is set while the machine is a member of etcd.
                properties:
                  id:
                    description: ID is in hex, as etcd prints it.
                    type: string
                  leader:
                    type: boolean
                  learner:
                    description: Learner is true until it has caught up, and may vote.
                    type: boolean
                  message:
                    description: Message says why it is not reachable, or cannot leave
                      yet.
                    type: string
                  reachable:
                    type: boolean
                required:
                - id
                - leader
                - learner
                - message
                - reachable
                type: object
              tuning:
                description: Tuning is the digest of the Raft settings with which
                  a manager runs.
                type: string
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
