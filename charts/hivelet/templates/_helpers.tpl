{{- define "hivelet.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "hivelet.labels" -}}
app.kubernetes.io/name: hivelet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* What every pod shares: enough for Pod Security `restricted`. */}}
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
{{- end }}

{{- define "hivelet.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ COMPONENT): its ServiceAccount, bound to the ClusterRole of the same name. */}}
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
