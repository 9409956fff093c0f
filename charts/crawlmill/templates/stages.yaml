{{- range $stage := include "crawlmill.stages" . | fromJsonArray }}
{{- $values := get $.Values $stage }}
{{- $isDedup := eq $stage "dedup" }}
{{- $lag := and $.Values.keda.prometheus (get $.Values.keda.lagPerReplica $stage) }}
{{- if gt (int $values.replicas) (int $.Values.partitions) }}
{{- fail (printf "%s.replicas is above partitions, so some would have no work" $stage) }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $isDedup }}
metadata: {{- include "crawlmill.metadata" (list $ $stage) | nindent 2 }}
spec:
  {{- if $isDedup }}
  # Its filters are in the store, so it needs no volumes of its own.
  replicas: {{ int $.Values.shards }}
  serviceName: {{ $.Release.Name }}-dedup
  podManagementPolicy: Parallel
  {{- else }}
  {{- if not $lag }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}} # Kafka holds the work, and no spare GPU is needed
  {{- end }}
  selector:
    matchLabels: {{- include "crawlmill.selector" (list $ $stage) | nindent 6 }}
  template:
    {{- include "crawlmill.pod" (list $ $stage $values $values.gpus) | nindent 4 }}
            - {name: CRAWLMILL_REVISION, value: {{ include "crawlmill.revision" $ | quote }}} # restarts it for a new recipe
            - name: CRAWLMILL_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $.Values.grpcTokenSecret | default (print $.Release.Name "-token") }}, key: CRAWLMILL_TOKEN}
          args:
            - crawlmill
            - serve
            - {{ $stage }}
            - --store={{ include "crawlmill.store" $ }}
            - --host=0.0.0.0
            - --port=7300
            - --metrics-port=7400
            - --workers={{ $values.workers | default 1 }}
            {{- include "crawlmill.streamOptions" $ | nindent 12 }}
            {{- if eq $stage "annotator" }}
            {{- if not (or $.Values.vllm.replicas $values.llm) }}
            {{- fail "the annotator has no LLM: set vllm.replicas or annotator.llm" }}
            {{- end }}
            {{- if $.Values.vllm.replicas }}
            - --llm=http://{{ $.Release.Name }}-vllm:8000
            {{- end }}
            {{- range $values.llm }}
            - {{ print "--llm=" . | quote }}
            {{- end }}
            {{- end }}
          ports: [{name: grpc, containerPort: 7300}, {name: metrics, containerPort: 7400}]
          startupProbe: {tcpSocket: {port: grpc}, periodSeconds: 2, failureThreshold: 900} # models may have to download
          readinessProbe: {grpc: {port: 7300}, timeoutSeconds: 5} # connected to Kafka and the store
          livenessProbe: {tcpSocket: {port: grpc}, periodSeconds: 30, timeoutSeconds: 10}
---
apiVersion: v1
kind: Service
metadata: {{- include "crawlmill.metadata" (list $ $stage) | nindent 2 }}
spec:
  clusterIP: None # gRPC clients then balance by themselves, and can ask every shard of dedup
  selector: {{- include "crawlmill.selector" (list $ $stage) | nindent 4 }}
  ports: [{name: grpc, port: 7300, appProtocol: grpc}, {name: metrics, port: 7400}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "crawlmill.metadata" (list $ $stage) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "crawlmill.selector" (list $ $stage) | nindent 6 }}
{{- if $lag }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "crawlmill.metadata" (list $ $stage) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $stage }}}
  minReplicaCount: {{ int $values.replicas }}
  maxReplicaCount: {{ max $values.replicas (min $.Values.partitions (get $.Values.keda.maxReplicas $stage)) }}
  triggers:
    # Through Prometheus, since the topics' names hold an id that only the store knows.
    - type: prometheus
      metadata:
        serverAddress: {{ quote $.Values.keda.prometheus }}
        query: max(crawlmill_lag{namespace="{{ $.Release.Namespace }}", stage="{{ $stage }}"})
        threshold: {{ quote $lag }}
{{- end }}
{{- end }}
