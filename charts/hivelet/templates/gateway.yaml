{{- $password := ternary .Values.redis.passwordSecret (dict "name" "hivelet-redis" "key" "password") (not (empty .Values.redis.url)) }}
{{- if regexMatch "^[^/]*//[^/@]*:[^/@]*@" .Values.redis.url }}
{{- fail "redis.url holds a password. Put that in a Secret, and name it in redis.passwordSecret." }}
{{- end }}
{{ include "hivelet.account" (list . "gateway") }}
---
# It has no right to Secrets here. The operator gives it the referenced ones, namespace by namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-gateway
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: v1
kind: Service
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
spec:
  selector: {{- include "hivelet.labels" "gateway" | nindent 4 }}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels: {{- include "hivelet.labels" "gateway" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hivelet.labels" "gateway" | nindent 8 }}
    spec:
      serviceAccountName: hivelet-gateway
      {{- include "hivelet.pod" . | nindent 6 }}
      containers:
        - name: gateway
          image: {{ include "hivelet.image" . | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command: [hivelet, serve, gateway]
          env:
            - name: HIVELET_REDIS_URL
              value: {{ .Values.redis.url | default (printf "redis://hivelet-redis.%s.svc:6379" .Release.Namespace) | quote }}
            {{- if $password.name }}
            - {name: HIVELET_REDIS_PASSWORD_FILE, value: /var/run/secrets/redis/password}
            {{- end }}
            - {name: HIVELET_RETENTION_SECONDS, value: {{ .Values.gateway.retentionSeconds | int64 | quote }}}
            - {name: HIVELET_OPERATOR_ACCOUNT, value: "{{ .Release.Namespace }}:hivelet-operator"}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.gateway.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $password.name }}
            - {name: redis, mountPath: /var/run/secrets/redis, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $password.name }}
        - name: redis
          secret:
            secretName: {{ $password.name | quote }}
            items: [{key: {{ $password.key | quote }}, path: password}]
        {{- end }}
