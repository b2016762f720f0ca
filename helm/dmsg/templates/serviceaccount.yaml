apiVersion: v1
kind: ServiceAccount
{{ include "dmsg.metadata" . }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
