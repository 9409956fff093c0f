{{- define "crawlmill.operatorConfig" -}}
namespace: {{ .Release.Namespace | quote }}
store: {{ include "crawlmill.store" . }}
submit_options: {{- include "crawlmill.streamOptions" . | nindent 2 }}
revision: {{ include "crawlmill.revision" . | quote }}
models: {{ if .Values.volumes.models }}/models{{ else if not .Values.store.url }}/data/models{{ end }}
evaluation_data: {{ .Values.evaluationData | default nil | toJson }}
service: {{ .Release.Name }}-job
metrics_port: 7400
most_gpus: {{ int .Values.jobs.maxGpus }}
pods:
  {{- $light := dict "requests" (dict "cpu" "100m" "memory" "512Mi") "limits" (dict "memory" "2Gi") }}
  submit: {{- include "crawlmill.jobPod" (list . (set (deepCopy .Values.jobs.cpu) "resources" $light) false) | nindent 4 }}
  cpu: {{- include "crawlmill.jobPod" (list . .Values.jobs.cpu false) | nindent 4 }}
  gpu: {{- include "crawlmill.jobPod" (list . .Values.jobs.gpu true) | nindent 4 }}
{{- end }}
{{- $config := include "crawlmill.operatorConfig" . | fromYaml | toJson }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "crawlmill.metadata" (list . "operator") | nindent 2 }}
data:
  operator.json: {{ quote $config }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "crawlmill.metadata" (list . "operator") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "crawlmill.selector" (list . "operator") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crawlmill.selector" (list . "operator") | nindent 8 }}
      annotations: {crawlmill.dev/config: {{ sha256sum $config | quote }}}
    spec:
      {{- include "crawlmill.podBasics" (list . .Values.operator false) | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-operator
      volumes: [{name: tmp, emptyDir: {}}, {name: config, configMap: {name: {{ .Release.Name }}-operator}}]
      containers:
        - name: operator
          image: {{ include "crawlmill.image" (list . false) }}
          {{- include "crawlmill.containerBasics" .Values.operator | nindent 10 }}
          command: [python, -m, crawlmill_operator, /etc/crawlmill/operator.json, "http://0.0.0.0:8080/healthz"]
          startupProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 30, timeoutSeconds: 10}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: config, mountPath: /etc/crawlmill}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "crawlmill.metadata" (list . "operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "crawlmill.metadata" (list . "operator") | nindent 2 }}
rules:
  - {apiGroups: [crawlmill.dev], resources: [crawls, datasets, mixturesearches, trainingruns], verbs: [list, watch]}
  - apiGroups: [crawlmill.dev]
    resources: [crawls/status, datasets/status, mixturesearches/status, trainingruns/status]
    verbs: [update]
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "crawlmill.metadata" (list . "operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-operator}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-operator, namespace: {{ .Release.Namespace | quote }}}]
---
# The nodes of a training run find each other through it, and Prometheus finds the Jobs.
apiVersion: v1
kind: Service
metadata: {{- include "crawlmill.metadata" (list . "job") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "crawlmill.selector" (list . "job") | nindent 4 }}
  ports: [{name: metrics, port: 7400}]
