{{- /* Renders the fields that the webhooks share. It takes (list $ PATH). The operator adds `caBundle`. */}}
{{- define "hivelet.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
timeoutSeconds: 10
clientConfig:
  service: {name: hivelet-guardian, namespace: {{ (first .).Release.Namespace }}, path: {{ last . }}}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hivelet-guardian
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
webhooks:
  - name: guardian.hivelet.dev
    {{- include "hivelet.webhook" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [hivelet.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [agents, swarms, toolservers, capabilityprofiles, guardianpolicies, runs]
    matchConditions:
      - name: not-a-step-of-deletion
        expression: >-
          request.operation == "CREATE" || !has(oldObject.metadata.deletionTimestamp) || object.spec != oldObject.spec
      # The kill switch works whatever the rules say, and while the guardian is down.
      - name: more-than-a-suspend
        expression: >-
          request.operation == "CREATE" || !object.?spec.?suspend.orValue(false) ||
          oldObject.?spec.?suspend.orValue(false) ||
          object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
          size(object.spec) != size(oldObject.spec) ||
          object.spec.exists(key, key != "suspend" && (!(key in oldObject.spec) || object.spec[key] != oldObject.spec[key]))
  - name: zombies.hivelet.dev
    {{- include "hivelet.webhook" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, DELETE]
        resources: [pods]
    # A builder may delete its own zombies, and create no pod whatever its Role says.
    # The API server decides this itself, so no other workload depends on the guardian.
    matchConditions:
      - name: from-a-builder
        expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:hivelet-builder-")
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hivelet-guardian
  labels: {{- include "hivelet.labels" "guardian" | nindent 4 }}
webhooks:
  # This webhook records a Run's author, who is then its caller for the rules, the audit log and self-approval.
  - name: caller.hivelet.dev
    {{- include "hivelet.webhook" (list . "/caller") | nindent 4 }}
    rules:
      - apiGroups: [hivelet.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [runs]
    matchConditions:
      - name: not-being-deleted
        expression: request.operation == "CREATE" || !has(oldObject.metadata.deletionTimestamp)
  # Some providers put a new value into a user's `extra` on each request, so the `hivelet` command cannot know it.
  # The policy hivelet-login checks the result, so people can still sign in while the guardian is down.
  - name: login.hivelet.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service: {name: hivelet-guardian, namespace: {{ .Release.Namespace }}, path: /login}
    rules:
      - {apiGroups: [access.hivelet.dev], apiVersions: ["*"], operations: [CREATE], resources: [logins]}
