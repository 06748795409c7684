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
  {{- $user := include "hivelet.user" . }}
  {{- if ne $user "none" }}
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  {{- end }}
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
  {{- with (index (first .).Values $component).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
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

{{/* Renders `workers.resources` as JSON, with each quantity as a string. */}}
{{- define "hivelet.workerResources" -}}
{{- $found := deepCopy .Values.workers.resources }}
{{- range $amounts := $found }}
{{- range $name, $size := $amounts }}{{ $_ := set $amounts $name (toString $size) }}{{ end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* Renders the rule with which a component reads the labels of the namespaces that it serves. It takes (list $ VERBS). */}}
{{- define "hivelet.namespaceRule" -}}
{{- $root := first . -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [{{ last . }}]
  {{- with $root.Values.watchNamespaces }}
  resourceNames: {{ concat . (list $root.Release.Namespace "kube-system") | uniq | toJson }}
  {{- end }}
{{- end }}

{{/* Renders the settings that the operator and the guardian must agree on, since both render a zombie's pod. */}}
{{- define "hivelet.platform" -}}
- {name: HIVELET_NAMESPACE, value: {{ .Release.Namespace | quote }}}
- {name: HIVELET_LOG_LEVEL, value: {{ .Values.logLevel | quote }}}
- {name: HIVELET_IMAGE, value: {{ include "hivelet.image" . | quote }}}
- {name: HIVELET_IMAGE_PULL_POLICY, value: {{ .Values.image.pullPolicy | quote }}}
- {name: HIVELET_IMAGE_PULL_SECRETS, value: {{ toJson .Values.image.pullSecrets | quote }}}
- {name: HIVELET_RUN_AS_USER, value: {{ include "hivelet.user" . | quote }}}
- {name: HIVELET_WORKER_RESOURCES, value: {{ include "hivelet.workerResources" . | quote }}}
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

{{/* Says which user the pods run as. With `none`, the cluster or the image chooses. OpenShift insists on choosing. */}}
{{- define "hivelet.user" -}}
{{- $user := .Values.runAsUser }}
{{- if not (kindIs "string" $user) }}{{ int64 $user }}
{{- else if and (eq $user "auto") (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}65532
{{- else }}none
{{- end }}
{{- end }}

{{/* Renders the metadata of a component's pods. It takes (list $ COMPONENT). */}}
{{- define "hivelet.podMetadata" -}}
{{- $own := index (first .).Values (last .) -}}
labels: {{ merge (include "hivelet.labels" (last .) | fromYaml) $own.podLabels | toJson }}
annotations: {{ toJson $own.podAnnotations }}
{{- end }}

{{/* Renders each entry of a list from the values as an item. */}}
{{- define "hivelet.items" -}}
{{- range . }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Renders, as JSON, the variables of a pod that calls hosts outside the cluster. */}}
{{- define "hivelet.outboundVariables" -}}
{{- $found := dict }}
{{- with .Values.proxy.url }}
{{- $cluster := list "localhost" "127.0.0.1" ".svc" ".cluster.local" "$(KUBERNETES_SERVICE_HOST)" }}
{{- $direct := concat $cluster $.Values.proxy.noProxy | join "," }}
{{- $found = dict "HTTP_PROXY" . "HTTPS_PROXY" . "NO_PROXY" $direct "http_proxy" . "https_proxy" . "no_proxy" $direct }}
{{- end }}
{{- with .Values.privateCa }}{{ $_ := set $found "HIVELET_PRIVATE_CA" . }}{{ end }}
{{- toJson $found }}
{{- end }}

{{/* Renders, as JSON, what the operator makes the NetworkPolicies of the agents' namespaces from. */}}
{{- define "hivelet.network" -}}
{{- $policy := .Values.networkPolicy }}
{{- $_ := required "networkPolicy.dns must name the cluster's DNS." ($policy.dns | default nil) }}
{{- $packages := $policy.packages }}
{{- if and (not $packages) (has "*" .Values.gateway.allowedHosts) }}
{{- $private := list "10.0.0.0/8" "100.64.0.0/10" "169.254.0.0/16" "172.16.0.0/12" "192.168.0.0/16" }}
{{- $public := dict "ipBlock" (dict "cidr" "0.0.0.0/0" "except" $private) }}
{{- $packages = list (dict "to" (list $public) "ports" (list (dict "protocol" "TCP" "port" 443))) }}
{{- end }}
{{- set (pick $policy "dns" "apiServer" "defaultDeny") "packages" $packages | toJson }}
{{- end }}
