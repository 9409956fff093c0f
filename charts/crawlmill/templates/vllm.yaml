{{- with $vllm := .Values.vllm }}{{ if .replicas }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "crawlmill.metadata" (list $ "vllm") | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}
  selector:
    matchLabels: {{- include "crawlmill.selector" (list $ "vllm") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crawlmill.selector" (list $ "vllm") | nindent 8 }}
    spec:
      {{- include "crawlmill.podBasics" (list $ . true) | nindent 6 }}
      automountServiceAccountToken: false
      volumes: [{name: tmp, emptyDir: {}}, {name: shm, emptyDir: {medium: Memory}}]
      containers:
        - name: vllm
          image: {{ .image }}
          {{- include "crawlmill.containerBasics" . | nindent 10 }}
          command: [vllm, serve]
          args: {{ concat (list .model "--port=8000" "--enable-prefix-caching" (printf "--tensor-parallel-size=%d" (int .gpus))) .args | toJson }}
          env:
            - {name: HOME, value: /tmp}
            - {name: USER, value: vllm}
            - {name: VLLM_NO_USAGE_STATS, value: "1"}
            - {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}
          {{- with $.Values.hubTokenSecret }}
          envFrom: [{secretRef: {name: {{ . }}}}]
          {{- end }}
          ports: [{name: http, containerPort: 8000}]
          startupProbe: {httpGet: {path: /health, port: 8000}, failureThreshold: 360}
          readinessProbe: {httpGet: {path: /health, port: 8000}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 30, timeoutSeconds: 10}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: shm, mountPath: /dev/shm}]
---
apiVersion: v1
kind: Service
metadata: {{- include "crawlmill.metadata" (list $ "vllm") | nindent 2 }}
spec:
  selector: {{- include "crawlmill.selector" (list $ "vllm") | nindent 4 }}
  ports: [{name: http, port: 8000}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "crawlmill.metadata" (list $ "vllm") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "crawlmill.selector" (list $ "vllm") | nindent 6 }}
{{- end }}{{ end }}
