{{- define "hivelet.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toString }}
{{- end }}

{{/* Renders a component's labels. It takes the component's name. */}}
{{- define "hivelet.labels" -}}
app.kubernetes.io/name: hivelet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Renders the settings that every pod shares, which meet the Pod Security Standard `restricted`. */}}
{{- define "hivelet.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $name := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with index $.Values $name }}
{{ $name }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Spreads the named component's pods. The constraint is soft, so that a single node can run every replica. */}}
{{- define "hivelet.spread" -}}
topologySpreadConstraints:
{{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels: {{- include "hivelet.labels" $ | nindent 8 }}
{{- end }}
{{- end }}

{{/* Grants rules in every namespace, or in each watched namespace. It takes (list $ COMPONENT RULES). */}}
{{- define "hivelet.watching" -}}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $rules := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-{{ $component }}-namespaced
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
rules:
{{ $rules }}
{{- $named := $root.Values.watchNamespaces }}
{{- range ternary (append $named $root.Release.Namespace | uniq) (list "") (not (empty $named)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: hivelet-{{ $component }}-namespaced
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hivelet-{{ $component }}-namespaced}
subjects:
  - {kind: ServiceAccount, name: hivelet-{{ $component }}, namespace: {{ $root.Release.Namespace }}}
{{- end }}
{{- end }}

{{- define "hivelet.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Renders a ServiceAccount, bound to the ClusterRole of the same name. It takes (list $ COMPONENT). */}}
{{- define "hivelet.account" -}}
{{- $namespace := (first .).Release.Namespace }}
{{- $component := last . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hivelet-{{ $component }}
  namespace: {{ $namespace }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hivelet-{{ $component }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hivelet-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: hivelet-{{ $component }}, namespace: {{ $namespace }}}
{{- end }}

{{/* Renders the settings that the operator and the guardian must agree on, since both render a zombie's pod. */}}
{{- define "hivelet.platform" -}}
- {name: HIVELET_NAMESPACE, value: {{ .Release.Namespace | quote }}}
- {name: HIVELET_LOG_LEVEL, value: {{ .Values.logLevel | quote }}}
- {name: HIVELET_IMAGE, value: {{ include "hivelet.image" . | quote }}}
- {name: HIVELET_IMAGE_PULL_POLICY, value: {{ .Values.image.pullPolicy | quote }}}
- {name: HIVELET_IMAGE_PULL_SECRETS, value: {{ toJson .Values.image.pullSecrets | quote }}}
- {name: HIVELET_WATCH_NAMESPACES, value: {{ toJson .Values.watchNamespaces | quote }}}
- {name: HIVELET_ZOMBIE_RUNTIME_CLASS, value: {{ .Values.zombies.runtimeClassName | quote }}}
{{- end }}

{{/* Binds a Role to the ServiceAccount of the same name. It takes (list $ COMPONENT). */}}
{{- define "hivelet.binding" -}}
{{- $namespace := (first .).Release.Namespace }}
{{- $component := last . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hivelet-{{ $component }}
  namespace: {{ $namespace }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hivelet-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: hivelet-{{ $component }}, namespace: {{ $namespace }}}
{{- end }}

{{/* Says whether Redis uses the Secret hivelet-redis-tls. Unless `redis.tls` is set, only the bundled Redis does. */}}
{{- define "hivelet.redisTls" -}}
{{ ternary .Values.redis.tls (not .Values.redis.url) (kindIs "bool" .Values.redis.tls) }}
{{- end }}

{{/* The operator copies this NetworkPolicy into each namespace that has a Swarm with zombies. */}}
{{- define "hivelet.zombieNetwork" -}}
podSelector:
  matchLabels: {hivelet.dev/role: zombie}
policyTypes: [Ingress, Egress]
egress:
  - to:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
        podSelector:
          matchLabels: {{- include "hivelet.labels" "gateway" | nindent 12 }}
    ports: [{protocol: TCP, port: 8443}]
  - to: {{- toYaml (required "networkPolicy.dns must name the cluster's DNS." (.Values.networkPolicy.dns | default nil)) | nindent 6 }}
    ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
{{- end }}
