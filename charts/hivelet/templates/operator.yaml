{{- define "hivelet.operatorRules" }}
  - apiGroups: [hivelet.dev]
    resources: [agents, swarms, toolservers, capabilityprofiles, guardianpolicies, runs]
    verbs: [get, list, watch]
  - apiGroups: [hivelet.dev]
    resources: [agents/status, swarms/status, toolservers/status, capabilityprofiles/status, guardianpolicies/status, runs/status]
    verbs: [patch]
  # The operator creates and deletes scheduled runs.
  - apiGroups: [hivelet.dev]
    resources: [runs]
    verbs: [create, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  # The operator creates pods only in dry runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch, patch]
{{- end }}
{{ include "hivelet.account" (list . "operator") }}
---
{{ include "hivelet.watching" (list . "operator" (include "hivelet.operatorRules" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-operator
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
rules:
  {{- include "hivelet.namespaceRule" (list . "get, list, watch") | nindent 2 }}
  # The operator reads the API server's addresses for the builders' NetworkPolicies.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get, list, watch]
  # The operator tells the API server which certificate the guardian has.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [hivelet-guardian]
    verbs: [get, update]
---
# RBAC cannot match prefixes of names, so this policy keeps the operator from changing objects that are not Hivelet's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hivelet-operator
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, rbac.authorization.k8s.io, networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [pods, serviceaccounts, services, secrets, configmaps, deployments, roles, rolebindings, networkpolicies]
  matchConditions:
    - name: from-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:hivelet-operator"
  validations:
    - expression: '(object != null ? object : oldObject).metadata.name.startsWith("hivelet-")'
      message: The operator writes only objects whose names start with `hivelet-`.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hivelet-operator
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
spec:
  policyName: hivelet-operator
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hivelet-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "operator" | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    resourceNames: [hivelet-signing-keys, hivelet-authorities]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hivelet-operator]
    verbs: [get, update]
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
  replicas: {{ .Values.operator.replicas }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "hivelet.labels" "operator" | nindent 6 }}
  template:
    metadata: {{- include "hivelet.podMetadata" (list . "operator") | nindent 6 }}
    spec:
      serviceAccountName: hivelet-operator
      {{- include "hivelet.pod" . | nindent 6 }}
      {{- include "hivelet.spread" "operator" | nindent 6 }}
      containers:
        - name: operator
          image: {{ include "hivelet.image" . | quote }}
          {{- include "hivelet.container" . | nindent 10 }}
          command: [hivelet, serve, operator]
          env:
            {{- include "hivelet.platform" . | nindent 12 }}
            - {name: HIVELET_KEY_SECONDS, value: {{ .Values.signing.rotateSeconds | int64 | quote }}}
            - {name: HIVELET_PYTHON_INDEX, value: {{ .Values.packages.pythonIndex | quote }}}
            - {name: HIVELET_NPM_REGISTRY, value: {{ .Values.packages.npmRegistry | quote }}}
            - {name: HIVELET_OUTBOUND_VARIABLES, value: {{ include "hivelet.outboundVariables" . | quote }}}
            {{- $tls := list "hivelet-gateway" }}
            {{- if and (eq (include "hivelet.redisTls" .) "true") (not .Values.redis.url) }}{{ $tls = append $tls "hivelet-redis" }}{{ end }}
            - {name: HIVELET_TLS_SERVICES, value: {{ toJson $tls | quote }}}
            {{- if .Values.networkPolicy.enabled }}
            - {name: HIVELET_NETWORK, value: {{ include "hivelet.network" . | quote }}}
            {{- end }}
            {{- if not .Values.redis.url }}
            - {name: HIVELET_REDIS_SECRET, value: hivelet-redis}
            {{- end }}
            {{- include "hivelet.items" .Values.operator.extraEnv | indent 12 }}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            timeoutSeconds: 5
          {{- if .Values.guardian.replicas }}
          # The pod is ready once the API server has reached the guardian, so admission works as soon as Helm returns.
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 30
          {{- end }}
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/hivelet, readOnly: true}
            {{- include "hivelet.items" .Values.operator.extraVolumeMounts | indent 12 }}
      volumes:
        {{- include "hivelet.items" .Values.operator.extraVolumes | indent 8 }}
        - {name: tmp, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: hivelet, expirationSeconds: 3600, path: token}
