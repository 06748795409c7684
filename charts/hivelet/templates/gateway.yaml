{{- define "hivelet.gatewayRules" }}
  # The gateway needs these to tell a namespace's own Services from those that lead elsewhere.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  # A key from `hivelet keys create` is a ServiceAccount that holds the key's hash.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
{{- end }}
{{- $password := ternary .Values.redis.passwordSecret (dict "name" "hivelet-redis" "key" "password") (not (empty .Values.redis.url)) }}
{{- if regexMatch "^[^/]*//[^/@]*:[^/@]*@" .Values.redis.url }}
{{- fail "redis.url holds a password. Put that in a Secret, and name it in redis.passwordSecret." }}
{{- end }}
{{- $sentinel := .Values.redis.sentinel }}
{{- if and $sentinel.addresses (not .Values.redis.url) }}
{{- fail "redis.sentinel needs redis.url, such as redis://mymaster." }}
{{- end }}
{{- if and $sentinel.addresses (regexMatch "^rediss?\\+cluster" .Values.redis.url) }}
{{- fail "A Redis Cluster has no Sentinels. Remove redis.sentinel." }}
{{- end }}
{{- $clientSecret := .Values.oidc.clientSecret.name }}
{{- $extraNames := list }}
{{- range .Values.gateway.extraEnv }}{{ $extraNames = append $extraNames (upper .name) }}{{ end }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.gateway.tls }}
{{- $redisTls := eq (include "hivelet.redisTls" .) "true" }}
{{- $redis := .Values.redis.url | default (printf "%s://hivelet-redis.%s.svc:6379" (ternary "rediss" "redis" $redisTls) .Release.Namespace) }}
{{- if $redisTls }}
{{- if not (hasPrefix "rediss" $redis) }}{{ fail "With redis.tls, redis.url must start with rediss." }}{{ end }}
{{- $redis = printf "%s%sssl_ca_certs=/var/run/secrets/redis-ca/ca.crt" $redis (ternary "&" "?" (contains "?" $redis)) }}
{{- end }}
{{ include "hivelet.account" (list . "gateway") }}
---
{{ include "hivelet.watching" (list . "gateway" (include "hivelet.gatewayRules" .)) }}
---
# This role has no rights to Secrets. The operator grants access to the referenced Secrets in each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-gateway
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The gateway reads the cluster's own addresses, which it treats as private whatever their range.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
rules:
  - apiGroups: [access.hivelet.dev]
    resources: [logins]
    verbs: [get, delete]
---
{{ include "hivelet.binding" (list . "gateway") }}
---
apiVersion: v1
kind: Service
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
  annotations: {{ toJson .Values.gateway.serviceAnnotations }}
spec:
  selector: {{- include "hivelet.labels" "gateway" | nindent 4 }}
  ports:
    - {name: {{ lower $scheme }}, port: 8080}
    - {name: public, port: 8081{{ if .Values.gateway.tls }}, appProtocol: https{{ end }}}
    - {name: tls, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
spec:
  {{- include "hivelet.gatewayReplicas" . | nindent 2 }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "hivelet.labels" "gateway" | nindent 6 }}
  template:
    metadata: {{- include "hivelet.podMetadata" (list . "gateway") | nindent 6 }}
    spec:
      serviceAccountName: hivelet-gateway
      terminationGracePeriodSeconds: {{ add .Values.gateway.drainSeconds 15 }}
      {{- include "hivelet.pod" . | nindent 6 }}
      {{- include "hivelet.spread" "gateway" | nindent 6 }}
      containers:
        - name: gateway
          image: {{ include "hivelet.image" . | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command: [hivelet, serve, gateway]
          env:
            - name: HIVELET_REDIS_URL
              value: {{ $redis | quote }}
            {{- if $password.name }}
            - {name: HIVELET_REDIS_PASSWORD_FILE, value: /var/run/secrets/redis/password}
            {{- end }}
            {{- if $sentinel.addresses }}
            {{- $file := ternary "/var/run/secrets/sentinel/password" nil (not (empty $sentinel.passwordSecret.name)) }}
            - {name: HIVELET_SENTINELS, value: {{ dict "addresses" $sentinel.addresses "password_file" $file | toJson | quote }}}
            {{- end }}
            {{- if .Values.s3.bucket }}
            {{- $keys := ternary "/var/run/secrets/s3" nil (not (empty .Values.s3.secret)) }}
            - {name: HIVELET_BUCKET, value: {{ set (omit .Values.s3 "secret") "keys" $keys | toJson | quote }}}
            {{- end }}
            - {name: HIVELET_REDIS_ACCEPT_LOSS, value: {{ toJson .Values.redis.acceptLoss | quote }}}
            - {name: HIVELET_ARCHIVE_SECONDS, value: {{ .Values.gateway.archiveSeconds | int64 | quote }}}
            - {name: HIVELET_PUBLIC_URL, value: {{ .Values.gateway.publicUrl | quote }}}
            - {name: HIVELET_QUEUED_TASKS, value: {{ .Values.gateway.queuedTasks | int64 | quote }}}
            - {name: HIVELET_DRAIN_SECONDS, value: {{ .Values.gateway.drainSeconds | int64 | quote }}}
            - {name: HIVELET_RETENTION_SECONDS, value: {{ .Values.gateway.retentionSeconds | int64 | quote }}}
            - {name: HIVELET_OPERATOR_ACCOUNT, value: "{{ .Release.Namespace }}:hivelet-operator"}
            - {name: HIVELET_AUDIT_RECORDS, value: {{ .Values.gateway.auditRecords | int64 | quote }}}
            - {name: HIVELET_ALLOWED_HOSTS, value: {{ toJson .Values.gateway.allowedHosts | quote }}}
            - {name: HIVELET_LOG_LEVEL, value: {{ .Values.logLevel | quote }}}
            {{- if .Values.tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ .Values.tracing.endpoint | quote }}}
            - {name: OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, value: {{ .Values.tracing.prompts | quote }}}
            {{- with .Values.tracing.headersSecret }}
            - {name: OTEL_EXPORTER_OTLP_HEADERS, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}}
            {{- end }}
            {{- end }}
            - {name: HIVELET_KEYS, value: /var/run/secrets/keys}
            - {name: HIVELET_CERTIFICATE, value: /var/run/secrets/tls}
            - {name: HIVELET_TLS_ONLY, value: {{ .Values.gateway.tls | quote }}}
            {{- if .Values.oidc.issuer }}
            {{- $oidc := omit .Values.oidc "clientSecret" }}
            {{- $_ := required "oidc.issuer needs oidc.clientId or oidc.audience." (coalesce $oidc.audience $oidc.clientId) }}
            {{- if $clientSecret }}{{ $_ = set $oidc "clientSecretFile" "/var/run/secrets/oidc/secret" }}{{ end }}
            - {name: HIVELET_OIDC, value: {{ toJson $oidc | quote }}}
            {{- else if .Values.oidc.clientId }}
            {{- fail "oidc.clientId needs oidc.issuer." }}
            {{- end }}
            {{- range $name, $value := include "hivelet.outboundVariables" . | fromJson }}
            {{- if not (has (upper $name) $extraNames) }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- include "hivelet.items" .Values.gateway.extraEnv | indent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: public, containerPort: 8081}
            - {name: tls, containerPort: 8443}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 9 # This is high because a pause loses nothing, but a restart repeats model calls.
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
          # The Service keeps sending requests for a moment after the pod is asked to stop.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          resources: {{- toYaml .Values.gateway.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /var/run/secrets/keys, readOnly: true}
            - {name: tls, mountPath: /var/run/secrets/tls, readOnly: true}
            {{- if $redisTls }}
            - {name: redis-ca, mountPath: /var/run/secrets/redis-ca, readOnly: true}
            {{- end }}
            {{- if $password.name }}
            - {name: redis, mountPath: /var/run/secrets/redis, readOnly: true}
            {{- end }}
            {{- if $sentinel.passwordSecret.name }}
            - {name: sentinel, mountPath: /var/run/secrets/sentinel, readOnly: true}
            {{- end }}
            {{- if $clientSecret }}
            - {name: oidc, mountPath: /var/run/secrets/oidc, readOnly: true}
            {{- end }}
            {{- if and .Values.s3.bucket .Values.s3.secret }}
            - {name: s3, mountPath: /var/run/secrets/s3, readOnly: true}
            {{- end }}
            {{- include "hivelet.items" .Values.gateway.extraVolumeMounts | indent 12 }}
      volumes:
        {{- include "hivelet.items" .Values.gateway.extraVolumes | indent 8 }}
        - {name: tmp, emptyDir: {}}
        - {name: keys, secret: {secretName: hivelet-signing-keys}}
        - {name: tls, secret: {secretName: hivelet-gateway-tls}}
        {{- if $redisTls }}
        - {name: redis-ca, secret: {secretName: hivelet-redis-tls, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- if $password.name }}
        - name: redis
          secret:
            secretName: {{ $password.name | quote }}
            items: [{key: {{ $password.key | quote }}, path: password}]
        {{- end }}
        {{- if $sentinel.passwordSecret.name }}
        - name: sentinel
          secret:
            secretName: {{ $sentinel.passwordSecret.name | quote }}
            items: [{key: {{ $sentinel.passwordSecret.key | quote }}, path: password}]
        {{- end }}
        {{- if $clientSecret }}
        - name: oidc
          secret:
            secretName: {{ $clientSecret | quote }}
            items: [{key: {{ .Values.oidc.clientSecret.key | quote }}, path: secret}]
        {{- end }}
        {{- if and .Values.s3.bucket .Values.s3.secret }}
        - name: s3
          secret:
            secretName: {{ .Values.s3.secret | quote }}
            items: [{key: AWS_ACCESS_KEY_ID, path: AWS_ACCESS_KEY_ID}, {key: AWS_SECRET_ACCESS_KEY, path: AWS_SECRET_ACCESS_KEY}]
        {{- end }}
