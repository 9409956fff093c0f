{{- with .Values.networkPolicy }}{{ if .enabled }}
{{- $all := dict "podSelector" (dict "matchLabels" (include "crawlmill.selector" (list $ "") | fromYaml)) }}
{{- $peer := dict }}
{{- range list "job" "annotator" "operator" }}
{{- $_ := set $peer . (dict "podSelector" (dict "matchLabels" (include "crawlmill.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $grpc := dict "from" (append .grpcFrom $all) "ports" (list (dict "port" 7300)) }}
{{- $metrics := dict "from" (append .metricsFrom $peer.operator) "ports" (list (dict "port" 7400)) }}
{{- $rules := dict
  "pods" (list $grpc $metrics)
  "job" (list (dict "from" (list $peer.job)))
  "kafka" (list (dict "from" (list $all) "ports" (list (dict "port" 9092))))
  "vllm" (list (dict "from" (append .grpcFrom $peer.annotator) "ports" (list (dict "port" 8000))))
}}
{{- range $component, $ingress := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "crawlmill.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "crawlmill.selector" (list $ (ternary "" $component (eq $component "pods"))) | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{ toJson $ingress }}
{{- end }}
{{- end }}{{ end }}
