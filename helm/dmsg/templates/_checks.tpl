{{/* Mistakes that span several values. values.schema.json checks each value alone. */}}
{{- define "dmsg.checks" -}}
{{- range $name, $source := pick .Values "model" "store" "events" }}
  {{- if and $source.url $source.claim }}
    {{- fail (printf "set %s.url or %s.claim, not both" $name $name) }}
  {{- else if and $source.path (not $source.claim) }}
    {{- fail (printf "%s.path is a folder in a volume: set %s.claim too" $name $name) }}
  {{- end }}
{{- end }}
{{- if not (or .Values.store.url .Values.store.claim) }}
  {{- if or .Values.adminToken.secret .Values.store.seedWithSample }}
    {{- fail "adminToken and store.seedWithSample need store.url or store.claim: a change would reach one pod, and be lost with it" }}
  {{- end }}
{{- end }}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
  {{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- end -}}
