{{ include "hivelet.account" (list . "operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-operator
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [hivelet.dev]
    resources: [agents, swarms, capabilityprofiles, guardianpolicies, runs]
    verbs: [get, list, watch]
  - apiGroups: [hivelet.dev]
    resources: [agents/status, swarms/status, capabilityprofiles/status, guardianpolicies/status, runs/status]
    verbs: [patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [list, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, create, patch, delete]
  # To tell the API server which certificate the guardian has.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [hivelet-guardian]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
  # Kubernetes lets the operator grant a builder only what it holds itself.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hivelet-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [hivelet-signing-keys]
    verbs: [update]
  - apiGroups: [access.hivelet.dev]
    resources: [logins]
    verbs: [list, delete]
---
{{ include "hivelet.binding" (list . "operator") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hivelet-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "hivelet.labels" "operator" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hivelet.labels" "operator" | nindent 8 }}
    spec:
      serviceAccountName: hivelet-operator
      {{- include "hivelet.pod" . | nindent 6 }}
      containers:
        - name: operator
          image: {{ include "hivelet.image" . | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command: [hivelet, serve, operator]
          env:
            {{- include "hivelet.platform" . | nindent 12 }}
            - {name: HIVELET_KEY_SECONDS, value: {{ .Values.signing.rotateSeconds | int64 | quote }}}
            {{- $tls := ternary (list "hivelet-gateway") list .Values.gateway.tls }}
            {{- if and .Values.redis.tls (not .Values.redis.url) }}{{ $tls = append $tls "hivelet-redis" }}{{ end }}
            - {name: HIVELET_TLS_SERVICES, value: {{ toJson $tls | quote }}}
            {{- if .Values.networkPolicy.enabled }}
            - name: HIVELET_ZOMBIE_NETWORK_POLICY
              value: {{ include "hivelet.zombieNetwork" . | fromYaml | toJson | quote }}
            {{- end }}
            {{- if not .Values.redis.url }}
            - {name: HIVELET_REDIS_SECRET, value: hivelet-redis}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/hivelet, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: hivelet, expirationSeconds: 3600, path: token}
