{{- if not .Values.redis.url }}
{{- $tls := eq (include "hivelet.redisTls" .) "true" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: hivelet-redis-tools
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "redis" | nindent 4 }}
data:
  cli: |
    #!/bin/sh
    exec redis-cli -e {{ if $tls }}--tls --insecure {{ end }}"$@"
  ready: |
    #!/bin/sh
    {{- if $tls }}
    # Setting it makes Redis read the certificate and its key again.
    /tools/cli config set tls-cert-file /tls/tls.crt
    {{- end }}
    exec /tools/cli ping
  backup: |
    #!/bin/sh
    # Writes a snapshot of one moment to standard output.
    set -e
    file=/data/backup-$$.rdb
    trap 'rm -f "$file"' EXIT
    /tools/cli --rdb "$file" >&2
    cat "$file"
  restore: |
    #!/bin/sh
    # Replaces all state with the snapshot on standard input. What was there stays in /data/replaced.
    set -e
    if /tools/cli client list | grep -qE ' lib-name=redis-py'; then
      # `kubectl exec` would wait for ever to send the rest of a large snapshot.
      cat >/dev/null
      echo "A gateway is connected. Scale the gateways and the operators to 0 first." >&2
      exit 1
    fi
    new=/data/restoring
    rm -rf "$new" && mkdir "$new" && cat >"$new/appendonly.aof.1.base.rdb"
    if ! redis-check-rdb "$new/appendonly.aof.1.base.rdb" >/dev/null; then
      echo "That is not a whole snapshot. Nothing was changed." >&2
      exit 1
    fi
    echo "file appendonly.aof.1.base.rdb seq 1 type b" >"$new/appendonly.aof.manifest"
    /tools/cli config set appendonly no >/dev/null
    rm -rf /data/replaced && mv /data/appendonlydir /data/replaced && mv "$new" /data/appendonlydir && sync
    echo "Restored. Delete this pod, and Redis starts from the snapshot."
---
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
    metadata: {{- include "hivelet.podMetadata" (list . "redis") | nindent 6 }}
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
            - --repl-diskless-sync-delay 0
            {{- if $tls }}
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
            {{- include "hivelet.items" .Values.redis.extraEnv | indent 12 }}
          readinessProbe:
            exec: {command: [/tools/ready]}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: auth, mountPath: /auth, readOnly: true}
            - {name: tools, mountPath: /tools, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- include "hivelet.items" .Values.redis.extraVolumeMounts | indent 12 }}
      volumes:
        {{- include "hivelet.items" .Values.redis.extraVolumes | indent 8 }}
        - {name: tools, configMap: {name: hivelet-redis-tools, defaultMode: 365}}
        # The operator makes this Secret when it is absent, so that no password is in a template or a release.
        - name: auth
          secret: {secretName: hivelet-redis}
        {{- if $tls }}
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
