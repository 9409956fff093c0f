{{- $scope := printf "namespace=%q" .Release.Namespace }}
{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{- include "crawlmill.selector" (list . "") | nindent 6 }}
  endpoints: [{port: metrics, interval: 30s}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.monitoring.labels }}
spec: {{ .Files.Get "files/alerts.yaml" | replace "$here" $scope | fromYaml | toJson }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "crawlmill.metadata" (list . "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- range $title, $panels := .Files.Get "files/dashboards.yaml" | replace "$here" $scope | fromYaml }}
  {{- $drawn := list }}
  {{- range $place, $panel := $panels }}
  {{- $drawn = append $drawn (dict
    "id" (add1 $place) "title" .title "description" (.about | default "") "type" (.type | default "timeseries")
    "gridPos" (dict "x" (mul 12 (mod $place 2)) "y" (mul 8 (div $place 2)) "w" 12 "h" 8)
    "datasource" (dict "type" "prometheus" "uid" "${source}")
    "fieldConfig" (dict "defaults" (dict "unit" (.unit | default "short") "min" 0))
    "targets" (list (dict "refId" "A" "expr" .query "legendFormat" (.legend | default .title)))
  ) }}
  {{- end }}
  {{- $variables := list (dict "name" "source" "type" "datasource" "query" "prometheus") }}
  crawlmill-{{ $.Release.Namespace }}-{{ lower $title }}.json: {{ dict
    "title" (printf "Crawlmill %s (%s)" $title $.Release.Namespace) "uid" (print $.Release.Namespace $title | sha256sum | trunc 16)
    "schemaVersion" 39 "refresh" "30s" "time" (dict "from" "now-6h" "to" "now") "tags" (list "crawlmill")
    "templating" (dict "list" $variables) "panels" $drawn | toJson | quote }}
  {{- end }}
{{- end }}
