{{- $layout := printf "shards: %d, partitions: %d" (int .Values.shards) (int .Values.partitions) }}
{{- $first := lookup "v1" "ConfigMap" .Release.Namespace (print .Release.Name "-config") | default dict }}
{{- if and (eq (include "crawlmill.store" .) (dig "data" "store" "" $first)) (ne $layout $first.data.layout) }}
{{- fail (printf "this store is fixed at %s" $first.data.layout) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "crawlmill.metadata" (list . "config") | nindent 2 }}
data:
  store: {{ include "crawlmill.store" . }}
  layout: {{ quote $layout }}
  recipe.yaml: {{ toJson .Values.recipe | quote }}
  kafka.yaml: {{ include "crawlmill.kafka" . | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "crawlmill.metadata" (list . "environment") | nindent 2 }}
data:
  {{- with .Values.store.endpoint }}
  AWS_ENDPOINT_URL: {{ quote . }}
  {{- end }}
  {{- with .Values.store.region }}
  AWS_REGION: {{ quote . }}
  AWS_DEFAULT_REGION: {{ quote . }}
  {{- end }}
  {{- if or .Values.store.credentialsSecret (not .Values.store.url) }}
  AWS_EC2_METADATA_DISABLED: "true"
  {{- end }}
  DO_NOT_TRACK: "1"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crawlmill.metadata" (list . "worker") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- if not .Values.grpcTokenSecret }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "crawlmill.metadata" (list . "token") | nindent 2 }}
data:
  {{- $earlier := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-token") }}
  CRAWLMILL_TOKEN: {{ dig "data" "CRAWLMILL_TOKEN" (randAlphaNum 32 | b64enc) $earlier }}
{{- end }}
{{- if not (or .Values.store.url .Values.store.volume.claim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "crawlmill.metadata" (list . "store") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.store.volume.accessMode }}]
  resources: {requests: {storage: {{ .Values.store.volume.size }}}}
  {{- with .Values.store.volume.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
{{- end }}
