{{- define "dmsg.name" -}}
{{- $name := contains "dmsg" .Release.Name | ternary .Release.Name (printf "%s-dmsg" .Release.Name) -}}
{{- $name | replace "." "-" -}}
{{- end -}}

{{- define "dmsg.selector" -}}
app.kubernetes.io/name: dmsg
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "dmsg.labels" -}}
{{ include "dmsg.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Every object's name and labels. More labels may follow. */}}
{{- define "dmsg.metadata" -}}
metadata:
  name: {{ include "dmsg.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dmsg.labels" . | nindent 4 }}
{{- end -}}
