{{- define "hivelet.guardianRules" }}
  - apiGroups: [hivelet.dev]
    resources: [agents, swarms, guardianpolicies]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list]
  # The policy hivelet-zombies lets it create zombies, and no other pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
{{- end }}
{{ include "hivelet.account" (list . "guardian") }}
---
{{ include "hivelet.watching" (list . "guardian" (include "hivelet.guardianRules" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hivelet-guardian
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [hivelet-authorities]
    verbs: [get]
---
{{ include "hivelet.binding" (list . "guardian") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-guardian
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
rules:
  {{- include "hivelet.namespaceRule" (list . "get") | nindent 2 }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: v1
kind: Service
metadata:
  name: hivelet-guardian
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
spec:
  selector: {{- include "hivelet.labels" "guardian" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hivelet-guardian
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
spec:
  replicas: {{ .Values.guardian.replicas }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "hivelet.labels" "guardian" | nindent 6 }}
  template:
    metadata: {{- include "hivelet.podMetadata" (list . "guardian") | nindent 6 }}
    spec:
      serviceAccountName: hivelet-guardian
      {{- include "hivelet.pod" . | nindent 6 }}
      {{- include "hivelet.spread" "guardian" | nindent 6 }}
      containers:
        - name: guardian
          image: {{ include "hivelet.image" . | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command: [hivelet, serve, guardian]
          env:
            {{- include "hivelet.platform" . | nindent 12 }}
            - {name: HIVELET_CERTIFICATE, value: /var/run/secrets/tls}
            {{- include "hivelet.items" .Values.guardian.extraEnv | indent 12 }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          # The Service keeps sending requests for a moment after the pod is asked to stop. A lost request is a denial.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          resources: {{- toYaml .Values.guardian.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /var/run/secrets/tls, readOnly: true}
            {{- include "hivelet.items" .Values.guardian.extraVolumeMounts | indent 12 }}
      volumes:
        {{- include "hivelet.items" .Values.guardian.extraVolumes | indent 8 }}
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: hivelet-guardian-tls}}
