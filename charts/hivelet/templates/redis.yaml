{{- if not .Values.redis.url }}
apiVersion: v1
kind: Service
metadata:
  name: hivelet-redis
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "redis" | nindent 4 }}
spec:
  selector: {{- include "hivelet.labels" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hivelet-redis
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "redis" | nindent 4 }}
spec:
  serviceName: hivelet-redis
  selector:
    matchLabels: {{- include "hivelet.labels" "redis" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hivelet.labels" "redis" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "hivelet.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command:
            - redis-server
            - /auth/redis.conf
            - --dir /data
            - --appendonly yes
            - --appendfsync always
            - --maxmemory {{ .Values.redis.maxMemory }}
            - --maxmemory-policy noeviction
            - --save ""
            {{- if .Values.redis.tls }}
            - --port 0
            - --tls-port 6379
            - --tls-cert-file /tls/tls.crt
            - --tls-key-file /tls/tls.key
            - --tls-auth-clients no
            {{- end }}
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: hivelet-redis, key: password}
          readinessProbe:
            exec: {command: [redis-cli, -e, {{ if .Values.redis.tls }}--tls, --cacert, /tls/ca.crt, {{ end }}ping]}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: auth, mountPath: /auth, readOnly: true}
            {{- if .Values.redis.tls }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        # The operator makes this Secret when it is absent, so that no password is in a template or a release.
        - name: auth
          secret: {secretName: hivelet-redis}
        {{- if .Values.redis.tls }}
        - {name: tls, secret: {secretName: hivelet-redis-tls}}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.redis.storage.size }}
{{- end }}
