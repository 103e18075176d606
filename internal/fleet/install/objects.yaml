{{- define "pods"}}{app.kubernetes.io/name: slipway-fleet, app.kubernetes.io/instance: {{json .Name}}}{{end}}
{{- define "place"}}namespace: {{json .Deployment.Namespace}}, labels: {{template "pods" .}}{{end -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{json .Name}}, {{template "place" .}}}
data:
  fleet.json: {{json .File}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{json (print .Name "-snapshots")}}
  namespace: {{json .Deployment.Namespace}}
  annotations: {argocd.argoproj.io/sync-options: "Delete=false,Prune=false"}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Snapshot.PVCStorageClass}}
  storageClassName: {{json .}}
  {{- end}}
  resources: {requests: {storage: {{json .Snapshot.PVCSize}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{json .Name}}
  namespace: {{json .Deployment.Namespace}}
  labels: {{template "pods" .}}
  annotations:
    slipway.dev/fleet-version: {{json .Version}}
    slipway.dev/workspace: {{json .Deployment.TargetCluster.Workspace}}
    slipway.dev/cluster-name: {{json .Deployment.TargetCluster.ClusterName}}
spec:
  replicas: {{.Deployment.Replicas}}
  selector: {matchLabels: {{template "pods" .}}}
  template:
    metadata:
      labels: {{template "pods" .}}
      annotations: {slipway.dev/configuration: {{json .Digest}}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      # The volume can be mounted on one node only.
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {{template "pods" .}}}}}
      containers:
        - name: daemon
          image: {{json .ImageRef}}
          command: [slipway, fleet, serve, --config, /etc/slipway-fleet/config/fleet.json, --secrets-dir, /etc/slipway-fleet/secrets]
          ports: [{name: https, containerPort: {{.Deployment.Service.Port}}}]
          readinessProbe: {httpGet: {scheme: HTTPS, port: https, path: /healthz}, periodSeconds: 3, timeoutSeconds: 3}
          resources: {{json .Deployment.Resources}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/slipway-fleet/config}
            - {name: snapshots, mountPath: {{json .Snapshot.LocalPath}}}
            {{- range $i, $name := .Secrets}}
            - {name: secret-{{$i}}, mountPath: {{json (print "/etc/slipway-fleet/secrets/" $name)}}}
            {{- end}}
      volumes:
        - {name: config, configMap: {name: {{json .Name}}}}
        - {name: snapshots, persistentVolumeClaim: {claimName: {{json (print .Name "-snapshots")}}}}
        {{- range $i, $name := .Secrets}}
        - {name: secret-{{$i}}, secret: {secretName: {{json $name}}, optional: {{ne $name $.NATS.NKeyCredsRef}}}}
        {{- end}}
---
apiVersion: v1
kind: Service
metadata: {name: {{json .Service}}, {{template "place" .}}}
spec:
  type: {{if .Deployment.Service.ChannelNodePort}}NodePort{{else}}ClusterIP{{end}}
  selector: {{template "pods" .}}
  ports: [{name: https, port: {{.Deployment.Service.Port}}, targetPort: https{{with .Deployment.Service.ChannelNodePort}}, nodePort: {{.}}{{end}}}]
{{- if .L2Announcement.Enabled}}
  externalIPs: [{{json .Node.IP}}]
---
apiVersion: cilium.io/v2alpha1
kind: CiliumL2AnnouncementPolicy
metadata: {name: {{json (print .Deployment.Namespace "-" .Name)}}}
spec:
  serviceSelector: {matchLabels: {{template "pods" .}}}
  interfaces: {{json .L2Announcement.Interfaces}}
  externalIPs: true
{{- end}}
{{- if .Netpol.Enabled}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{json .Name}}, {{template "place" .}}}
spec:
  podSelector: {matchLabels: {{template "pods" .}}}
  policyTypes: [Ingress, Egress]
  {{- if or .Netpol.OperatorIngressCIDRs .Netpol.ClusterInternalCIDRs}}
  ingress:
    - ports: [{port: {{.Deployment.Service.Port}}}]
      from:
        {{- range .Netpol.OperatorIngressCIDRs}}
        - ipBlock: {cidr: {{json .}}}
        {{- end}}
        {{- range .Netpol.ClusterInternalCIDRs}}
        - ipBlock: {cidr: {{json .}}}
        {{- end}}
  {{- end}}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{json .Netpol.NATSNamespace}}}}
        {{- range .Netpol.ClusterInternalCIDRs}}
        - ipBlock: {cidr: {{json .}}}
        {{- end}}
    {{- if .Netpol.ExternalEgressHTTPS}}
    - ports: [{port: 443}]
    {{- end}}
{{- end}}
{{- if .PKI.Enabled}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{json (print .Name "-ca")}}, {{template "place" .}}}
spec:
  isCA: true
  commonName: {{json .PKI.CACommonName}}
  secretName: {{json (print .Name "-ca")}}
  duration: {{json .PKI.CADuration.Value.String}}
  renewBefore: {{json .PKI.CARenewBefore.Value.String}}
  issuerRef: {kind: ClusterIssuer, name: {{json .PKI.CAParentIssuer}}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{json (print .Name "-ca")}}, {{template "place" .}}}
spec:
  ca: {secretName: {{json (print .Name "-ca")}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{json .Name}}, {{template "place" .}}}
spec:
  dnsNames: [{{json .Service}}, {{json (print .Service "." .Deployment.Namespace ".svc")}}]
  secretName: {{json .Deployment.Service.TLSSecretRef}}
  duration: {{json .PKI.CertDuration.Value.String}}
  renewBefore: {{json .PKI.CertRenewBefore.Value.String}}
  issuerRef: {kind: Issuer, name: {{json (print .Name "-ca")}}}
{{- end}}
{{- if .PrometheusRule.Enabled}}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{json .Name}}
  namespace: {{json .Deployment.Namespace}}
  labels: {release: {{json .PrometheusRule.Selector}}, prometheus: {{json .PrometheusRule.Selector}}}
spec:
  groups:
    - name: slipway-fleet
      rules:
        - alert: FleetHasNoLeader
          expr: absent(slipway_fleet_leader == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: "No fleet daemon decides, so no claim is granted."}
        - alert: FleetQueueIsSlow
          expr: slipway_fleet_longest_wait_seconds > 900
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "A claim has waited for over 15 minutes. 'slipway fleet status' says for what."}
        - alert: FleetNodesAreDown
          expr: slipway_fleet_nodes{state=~"Silent|Unhealthy"} > 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "Build nodes are silent or cannot build."}
        - alert: FleetPoolIsFull
          expr: slipway_fleet_cpu_claimed / slipway_fleet_cpu_capacity > 0.9
          for: 30m
          labels: {severity: info}
          annotations: {summary: "Over 90% of a pool's CPUs have been claimed for 30 minutes."}
        - alert: FleetSnapshotsFail
          expr: increase(slipway_fleet_snapshot_failures_total[1h]) > 0
          labels: {severity: warning}
          annotations: {summary: "A snapshot was not written or uploaded. The daemon's log says why."}
{{- end}}
