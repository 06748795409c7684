{{- /* Defines the ClusterRoles for people, each with its rules and the built-in role that it is aggregated into. */}}
{{- $agents := list "agents" "swarms" }}
{{- $kinds := list "agents" "swarms" "toolservers" "capabilityprofiles" "runs" }}
{{- $write := list "create" "update" "patch" "delete" "deletecollection" }}
{{- $roles := dict
  "viewer" (list "view" (append $kinds "guardianpolicies") (list "get" "list" "watch"))
  "author" (list "edit" $kinds $write)
  "caller" (list "edit" $agents (list "call"))
  "reader" (list "edit" (concat $agents (list "events" "usage")) (list "read"))
  "usage-reader" (list "edit" (list "usage") (list "read"))
  "canceler" (list "edit" (append $agents "events") (list "cancel"))
  "evaluator" (list "edit" $agents (list "evaluate"))
  "publisher" (list "edit" (list "events") (list "publish"))
  "schema-author" (list "edit" (list "events") (list "register"))
  "approver" (list "admin" $agents (list "approve"))
  "policy-author" (list "admin" (list "guardianpolicies") $write)
}}
{{- range $name, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-{{ $name }}
  labels:
    {{- include "hivelet.labels" "roles" | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ index $role 0 }}: "true"
rules:
  - apiGroups: [hivelet.dev]
    resources: {{ toJson (index $role 1) }}
    verbs: {{ toJson (index $role 2) }}
{{- end }}
---
# This role is only for a ClusterRoleBinding, and is aggregated into no built-in role. It reaches the data of every
# namespace, including deleted ones.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hivelet-administrator
  labels: {{- include "hivelet.labels" "roles" | nindent 4 }}
rules:
  - apiGroups: [hivelet.dev]
    resources: [states]
    verbs: [list, backup, restore, purge]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
