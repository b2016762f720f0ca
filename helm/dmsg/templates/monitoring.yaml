{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "dmsg.metadata" . }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "dmsg.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}

{{- if $monitoring.alerts }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $job := include "dmsg.name" . }}
{{- $scope := printf `job="%s", namespace="%s"` $job .Release.Namespace }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | replace `job="dmsg"` $scope | fromYaml }}
{{- range $group := $rules.groups }}
  {{- range $group.rules }}{{ $_ := merge .labels (dict "job" $job "namespace" $.Release.Namespace) }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "dmsg.metadata" . }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "dmsg.metadata" . }}
    grafana_dashboard: "1"
data:
  dmsg.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
