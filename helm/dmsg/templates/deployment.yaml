{{- include "dmsg.checks" . }}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- $tag := .Values.image.tag | default (printf "%s-%s" .Chart.AppVersion (eq .Values.device "cpu" | ternary "cpu" "gpu")) }}
{{- $shutdown := .Values.shutdown }}
{{- $writes := or .Values.adminToken.secret .Values.store.seedWithSample }}
{{- $engines := and (eq .Values.device "tensorrt") .Values.engineCache.claim }}
{{- $mounts := dict "model" .Values.model.claim "store" .Values.store.claim "events" .Values.events.claim "engines" $engines }}
{{- /* Claim to volume name. Mounts share a volume, since a pod that lists one claim twice may never start. */}}
{{- $volumes := dict }}
{{- $written := list $engines .Values.events.claim (and $writes .Values.store.claim) }}
{{- /* A request above the limit would be refused. */}}
{{- $scratch := dig "limits" "ephemeral-storage" .Values.scratchSize .Values.resources }}
{{- $resources := mergeOverwrite (dict "requests" (dict "ephemeral-storage" $scratch)) .Values.resources }}
apiVersion: apps/v1
kind: Deployment
{{ include "dmsg.metadata" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  progressDeadlineSeconds: {{ add .Values.startupSeconds 600 }}
  strategy:
    rollingUpdate: {{ toJson .Values.rollingUpdate }}
  selector:
    matchLabels:
      {{- include "dmsg.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dmsg.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "dmsg.name" . }}
      automountServiceAccountToken: false
      # A Service named dmsg would otherwise set DMSG_PORT=tcp://... and more in every pod.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $shutdown.preStopSeconds $shutdown.drainSeconds .Values.deadlineSeconds 5 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: dmsg
          image: {{ printf "%s:%s" $repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [dmsg, serve]
          env:
            {{- include "dmsg.env" . | trim | nindent 12 }}
          {{- with .Values.s3.secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          # The port opens only after warm-up.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: {{ .Values.startupSeconds }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          {{- with $shutdown.preStopSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          resources: {{ toJson $resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- range $mount, $claim := $mounts }}
            {{- if $claim }}
            {{- $_ := set $volumes $claim (get $volumes $claim | default $mount) }}
            - name: {{ get $volumes $claim }}
              mountPath: /mnt/{{ $mount }}
              readOnly: {{ or (eq $mount "model") (and (eq $mount "store") (not $writes)) }}
            {{- end }}
            {{- end }}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: {{ quote .Values.scratchSize }}}
        {{- range $claim, $name := $volumes }}
        - name: {{ $name }}
          persistentVolumeClaim: {claimName: {{ quote $claim }}, readOnly: {{ not (has $claim $written) }}}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dmsg.selector" . | nindent 14 }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
