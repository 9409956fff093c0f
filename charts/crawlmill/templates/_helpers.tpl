{{/* Each of these takes a list of the root and then its own arguments, unless it needs only the root. */}}

{{- define "crawlmill.selector" -}}
app.kubernetes.io/name: crawlmill
app.kubernetes.io/instance: {{ (first .).Release.Name }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "crawlmill.metadata" -}}
name: {{ (first .).Release.Name }}-{{ index . 1 }}
labels: {{- include "crawlmill.selector" . | nindent 2 }}
{{- end }}

{{- define "crawlmill.store" -}}
{{ .Values.store.url | default "/data/store" }}
{{- end }}

{{- define "crawlmill.stages" -}}
{{ list "ingest" "dedup" "quality" "domains" "mixer" | concat (ternary (list "annotator") (list) (gt (int .Values.annotator.replicas) 0)) | toJson }}
{{- end }}

{{- define "crawlmill.kafka" -}}
{{- $external := .Values.kafka.external -}}
{{- if eq .Values.kafka.mode "external" -}}
bootstrap_servers: {{ required "kafka.external.bootstrapServers names no broker" $external.bootstrapServers | quote }}
security_protocol: {{ $external.securityProtocol }}
sasl_mechanism: {{ $external.saslMechanism | default nil | toJson }}
sasl_plain_username: {{ $external.username | default nil | toJson }}
ssl_cafile: {{ ternary "null" "/etc/kafka/ca.crt" (empty $external.caSecret) }}
{{- else -}}
bootstrap_servers: {{ .Release.Name }}-kafka{{ if eq .Values.kafka.mode "strimzi" }}-bootstrap{{ end }}:9092
min_brokers: {{ ternary (min 3 .Values.kafka.replicas) 1 (eq .Values.kafka.mode "strimzi") }}
{{- end -}}
{{- end }}

{{/* What `serve` and `submit` must agree on, whichever comes first. */}}
{{- define "crawlmill.streamOptions" -}}
- --recipe=/etc/crawlmill/recipe.yaml
- --kafka-config=/etc/crawlmill/kafka.yaml
- --downloads={{ int .Values.downloads }}
- --shards={{ int .Values.shards }}
- --partitions={{ int .Values.partitions }}
{{- range .Values.allowedInputs }}
- {{ print "--allow=" . | quote }}
{{- end }}
{{- end }}

{{- define "crawlmill.revision" -}}
{{ list .Values.recipe .Values.image .Values.store .Chart.AppVersion (include "crawlmill.kafka" .) (include "crawlmill.streamOptions" .) | toJson | sha256sum | trunc 16 }}
{{- end }}

{{/* The restricted Pod Security Standard, and where a Pod may run. Takes a section of the values, and its GPUs. */}}
{{- define "crawlmill.podBasics" -}}
{{- $values := index . 1 -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: [{{ range (first .).Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
nodeSelector: {{ $values.nodeSelector | default dict | toJson }}
{{- $forGpus := ternary (list) (list (dict "key" "nvidia.com/gpu" "operator" "Exists")) (empty (index . 2)) }}
tolerations: {{ concat ($values.tolerations | default list) $forGpus | toJson }}
{{- end }}

{{- define "crawlmill.containerBasics" -}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
terminationMessagePolicy: FallbackToLogsOnError
{{- $gpus := ternary (dict) (dict "limits" (dict "nvidia.com/gpu" .gpus)) (empty .gpus) }}
resources: {{ mergeOverwrite (deepCopy (.resources | default dict)) $gpus | toJson }}
{{- end }}

{{- define "crawlmill.image" -}}
{{- $root := first . -}}
{{ printf "%s:%s%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) (ternary "" "-gpu" (empty (index . 1))) | quote }}
{{- end }}

{{/* A Pod that runs the command line. Takes its component, its values, and whether it has GPUs. The caller adds to its container. */}}
{{- define "crawlmill.pod" -}}
{{- $root := first . }}{{ $values := index . 2 }}{{ $hasGpus := index . 3 }}{{ $v := $root.Values -}}
metadata:
  labels: {{- include "crawlmill.selector" . | nindent 4 }}
spec:
  {{- include "crawlmill.podBasics" (list $root $values $hasGpus) | nindent 2 }}
  serviceAccountName: {{ $root.Release.Name }}-worker
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 120
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: shm, emptyDir: {medium: Memory}}
    - {name: config, configMap: {name: {{ $root.Release.Name }}-config}}
    {{- if not $v.store.url }}
    - {name: data, persistentVolumeClaim: {claimName: {{ $v.store.volume.claim | default (print $root.Release.Name "-store") }}}}
    {{- end }}
    {{- range $name, $claim := $v.volumes }}{{ if $claim }}
    - {name: {{ $name }}, persistentVolumeClaim: {claimName: {{ $claim }}}}
    {{- end }}{{ end }}
    {{- with $v.kafka.external.caSecret }}
    - {name: kafka, secret: {secretName: {{ . }}, items: [{key: ca.crt, path: ca.crt}]}}
    {{- end }}
  containers:
    - name: crawlmill
      image: {{ include "crawlmill.image" (list $root $hasGpus) }}
      {{- include "crawlmill.containerBasics" $values | nindent 6 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: shm, mountPath: /dev/shm}
        - {name: config, mountPath: /etc/crawlmill}
        {{- if not $v.store.url }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- range $name, $claim := $v.volumes }}{{ if $claim }}
        - {name: {{ $name }}, mountPath: /{{ $name }}, readOnly: {{ eq $name "inputs" }}}
        {{- end }}{{ end }}
        {{- if $v.kafka.external.caSecret }}
        - {name: kafka, mountPath: /etc/kafka}
        {{- end }}
      envFrom:
        - configMapRef: {name: {{ $root.Release.Name }}-environment}
        {{- range compact (list $v.store.credentialsSecret $v.hubTokenSecret $values.keySecret) }}
        - secretRef: {name: {{ . }}}
        {{- end }}
      env:
        {{- if $hasGpus }}
        - {name: CRAWLMILL_NEEDS_GPU, value: "1"}
        {{- end }}
        {{- with $v.kafka.external.passwordSecret }}
        - {name: CRAWLMILL_KAFKA_PASSWORD, valueFrom: {secretKeyRef: {name: {{ . }}, key: password}}}
        {{- end }}
{{- end }}

{{/* The operator adds the arguments, the GPUs and its labels. */}}
{{- define "crawlmill.jobPod" -}}
{{ include "crawlmill.pod" (prepend (prepend (rest .) "job") (first .)) }}
        - {name: CRAWLMILL_METRICS, value: "0.0.0.0:7400"}
        - {name: CRAWLMILL_RESULT, value: /dev/termination-log}
        - {name: OMP_NUM_THREADS, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
      ports: [{name: metrics, containerPort: 7400}]
{{- end }}
