{{ include "hivelet.account" (list . "operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-operator
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [hivelet.dev]
    resources: [agents, swarms, capabilityprofiles, runs]
    verbs: [get, list, watch]
  - apiGroups: [hivelet.dev]
    resources: [agents/status, swarms/status, capabilityprofiles/status, runs/status]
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
    resources: [serviceaccounts]
    verbs: [list, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [list, create, patch, delete]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hivelet-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hivelet-operator}
subjects:
  - {kind: ServiceAccount, name: hivelet-operator, namespace: {{ .Release.Namespace }}}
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
            - {name: HIVELET_NAMESPACE, value: {{ .Release.Namespace | quote }}}
            - {name: HIVELET_IMAGE, value: {{ include "hivelet.image" . | quote }}}
            - {name: HIVELET_IMAGE_PULL_POLICY, value: {{ .Values.image.pullPolicy | quote }}}
            - {name: HIVELET_IMAGE_PULL_SECRETS, value: {{ toJson .Values.image.pullSecrets | quote }}}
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
