{{/* The server's environment. What follows from the chart's own values cannot be changed through `env`. */}}
{{- define "dmsg.env" -}}
{{- $hosts := .Values.allowedHosts -}}
{{- if $hosts -}}
  {{- $name := include "dmsg.name" . -}}
  {{- $inside := printf "%s.%s" $name .Release.Namespace -}}
  {{- $hosts = concat $hosts (list $name $inside (print $inside ".svc") (print $inside ".svc.cluster.local")) -}}
{{- end -}}
{{- $env := dict
  "DMSG_HOST" "0.0.0.0"
  "DMSG_PORT" 8000
  "DMSG_DEVICE" .Values.device
  "DMSG_DEADLINE" .Values.deadlineSeconds
  "DMSG_DRAIN_DELAY" .Values.shutdown.drainSeconds
  "DMSG_MODEL" (include "dmsg.location" (list .Values.model "/mnt/model"))
  "DMSG_STORE" (include "dmsg.location" (list .Values.store "/mnt/store"))
  "DMSG_EVENTS" (include "dmsg.location" (list .Values.events "/mnt/events"))
  "DMSG_CORS_ORIGIN" (join "," .Values.corsOrigins)
  "DMSG_ALLOWED_HOST" (join "," $hosts)
  "DMSG_CATALOG" (.Values.store.seedWithSample | ternary "/opt/dmsg/sample-catalog.csv" "")
  "DMSG_ENGINE_CACHE" (and (eq .Values.device "tensorrt") .Values.engineCache.claim | empty | ternary "/tmp/engines" "/mnt/engines")
  "DMSG_API_KEY" ""
  "DMSG_ADMIN_TOKEN" ""
  "AWS_ENDPOINT_URL" .Values.s3.endpoint
  "AWS_REGION" .Values.s3.region
  "HOME" "/tmp"
-}}
{{- range $name, $value := .Values.env }}
  {{- if hasKey $env $name }}
    {{- fail (printf "env.%s cannot be set: the chart takes it from its other values" $name) }}
  {{- end }}
  {{- /* toJson, since toString writes a million as 1e+06 */}}
  {{- $_ := set $env $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- range $name, $value := $env }}
{{- if toString $value }}
- name: {{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- range $name, $ref := dict "DMSG_API_KEY" .Values.apiKey "DMSG_ADMIN_TOKEN" .Values.adminToken }}
{{- if $ref.secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ quote $ref.secret }}, key: {{ quote $ref.key }}}
{{- end }}
{{- end }}
{{- end -}}

{{/* A location's URL, or its folder under the mount point, or nothing. */}}
{{- define "dmsg.location" -}}
{{- $source := first . -}}
{{- if $source.claim }}{{ printf "%s/%s" (last .) $source.path | clean }}{{ else }}{{ $source.url }}{{ end -}}
{{- end -}}
