{{- /*
A Login lets `hivelet` sign in with any Kubernetes credential, without showing that credential to the gateway.
The command creates a Login, which the API server accepts only if it names its own author.
The gateway then exchanges the Login for a token.
*/}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: logins.access.hivelet.dev
  labels: {{- include "hivelet.labels" "login" | nindent 4 }}
spec:
  group: access.hivelet.dev
  scope: Namespaced
  names: {kind: Login, plural: logins}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: For the `hivelet` command alone. It is deleted within a minute.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [user, groups, proof]
              properties:
                user: {type: string}
                groups: {type: array, items: {type: string}}
                uid: {type: string}
                extra: {type: object, additionalProperties: {type: array, items: {type: string}}}
                proof: {type: string, pattern: "^[0-9a-f]{64}$"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hivelet-login
  labels: {{- include "hivelet.labels" "login" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [access.hivelet.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [logins]}
  validations:
    - expression: object.spec.user == request.userInfo.username && object.spec.groups == request.userInfo.groups
      message: A Login must name its own author, with all of that author's groups.
    - expression: >-
        object.spec.?uid.orValue("") == request.userInfo.?uid.orValue("") &&
        object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      message: A Login must have its author's `uid` and `extra`. Upgrade `hivelet`, or try again once the guardian is up.
    - expression: "!has(object.metadata.finalizers) && !has(object.metadata.annotations)"
      message: A Login holds nothing else.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hivelet-login
  labels: {{- include "hivelet.labels" "login" | nindent 4 }}
spec:
  policyName: hivelet-login
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hivelet-login
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "login" | nindent 4 }}
rules:
  - apiGroups: [access.hivelet.dev]
    resources: [logins]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [hivelet-gateway]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:hivelet-gateway:8443"]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hivelet-login
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "login" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hivelet-login}
subjects:
  {{- range .Values.login.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ . | quote }}}
  {{- end }}
