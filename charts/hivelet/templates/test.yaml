{{- define "hivelet.testHook" -}}
name: hivelet-test
namespace: {{ .Release.Namespace }}
labels: {{- include "hivelet.labels" "test" | nindent 2 }}
annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "hivelet.testHook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "hivelet.testHook" . | nindent 2 }}
rules:
  # The test creates a Run as a dry run, which only a working guardian lets through.
  - {apiGroups: [hivelet.dev], resources: [runs], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hivelet-operator], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hivelet-authorities], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "hivelet.testHook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hivelet-test}
subjects:
  - {kind: ServiceAccount, name: hivelet-test, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: Pod
metadata: {{- include "hivelet.testHook" . | nindent 2 }}
spec:
  serviceAccountName: hivelet-test
  restartPolicy: Never
  {{- include "hivelet.pod" . | nindent 2 }}
  containers:
    - name: test
      image: {{ include "hivelet.image" . | quote }}
      {{- include "hivelet.container" . | nindent 6 }}
      command: [python, -m, hivelet_operator.runtime.helm_test]
      env: {{- include "hivelet.platform" . | nindent 8 }}
      resources: {{- toYaml .Values.operator.resources | nindent 8 }}
