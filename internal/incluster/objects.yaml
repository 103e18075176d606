{{- define "pods"}}{app.kubernetes.io/name: slipway, app.kubernetes.io/component: server}{{end}}
{{- define "place"}}{name: slipway-server, namespace: {{json .Namespace}}, labels: {{template "pods"}}}{{end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{template "place" .}}
---
# The server applies whatever a project allows, and acts as its callers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{json (print "slipway-server-" .Namespace)}}, labels: {{template "pods"}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: slipway-server, namespace: {{json .Namespace}}}]
---
apiVersion: v1
kind: Service
metadata:
  name: slipway-server
  namespace: {{json .Namespace}}
  labels: {{template "pods"}}
  # In an earlier wave, a load balancer that has no address yet would hold back the pods.
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  type: {{json .ServiceType}}
  selector: {{template "pods"}}
  ports: [{name: https, port: {{.Port}}, targetPort: https, appProtocol: https}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{template "place" .}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{template "pods"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slipway-server
  namespace: {{json .Namespace}}
  labels: {{template "pods"}}
  # It is made after its rights and removed before them, so that a pod which stops can release its Lease.
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  replicas: {{.Replicas}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {{template "pods"}}}
  template:
    metadata:
      labels: {{template "pods"}}
    spec:
      serviceAccountName: slipway-server
      # A Service named slipway would otherwise set SLIPWAY_* variables.
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      {{- with .PullSecrets}}
      imagePullSecrets: [{{range .}}{name: {{json .}}}, {{end}}]
      {{- end}}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{template "pods"}}}}
      containers:
        - name: server
          image: {{json .Image}}
          args: {{json .Args}}
          ports: [{name: https, containerPort: 8443}]
          startupProbe: {httpGet: {scheme: HTTPS, port: https, path: /healthz}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 180}
          readinessProbe: {httpGet: {scheme: HTTPS, port: https, path: /readyz}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {scheme: HTTPS, port: https, path: /healthz}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources: {requests: {cpu: 50m, memory: 128Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: cache, mountPath: /var/cache/slipway}, {name: tmp, mountPath: /tmp}]
      volumes: [{name: cache, emptyDir: {}}, {name: tmp, emptyDir: {}}]
