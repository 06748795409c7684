{{- /*
The guardian creates each zombie's pod, and the operator tries one in a dry run. This policy sees the pod after the
cluster's mutators have changed it. It lets them add what they like, except a credential or a way to the node. It also
limits what the guardian can do with its right to create pods.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hivelet-zombies
  labels: {{- include "hivelet.labels" "zombie" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: from-the-platform
      expression: >-
        request.userInfo.username in ["system:serviceaccount:{{ .Release.Namespace }}:hivelet-guardian",
        "system:serviceaccount:{{ .Release.Namespace }}:hivelet-operator"]
  variables:
    - name: pod
      expression: dyn(object.spec)
    - name: containers
      expression: variables.pod.containers + variables.pod.?initContainers.orValue([])
    - name: volumes
      expression: >-
        variables.pod.?volumes.orValue([]).filter(v,
          !has(v.emptyDir) && !has(v.configMap) && !has(v.downwardAPI) && !has(v.image) &&
          !(has(v.projected) && v.projected.?sources.orValue([]).all(s,
            has(s.configMap) || has(s.downwardAPI) || has(s.clusterTrustBundle) ||
            s.?serviceAccountToken.?audience.orValue("") == "hivelet"))
        ).map(v, "the volume `" + v.name + "`")
    - name: secretVariables
      expression: >-
        variables.containers.map(c, c.?env.orValue([]).filter(e,
          e.?valueFrom.?secretKeyRef.hasValue() || e.?value.orValue("").matches("://[^/@ ]*:[^/@ ]+@") ||
          (has(e.value) && e.name.matches("(?i)(API_?KEY|ACCESS_KEY|SECRET|SECRET_KEY|TOKEN|PASSWORD)$"))
        ).map(e, "the variable `" + e.name + "`")).filter(names, size(names) > 0).map(names, names[0])
    - name: powerfulContainers
      expression: >-
        variables.containers.filter(c,
          c.?envFrom.orValue([]).exists(e, has(e.secretRef)) || c.?securityContext.?privileged.orValue(false) ||
          c.?securityContext.?capabilities.?add.orValue([]).exists(name, name != "NET_BIND_SERVICE")
        ).map(c, "a Secret's variables or privileges in the container `" + c.name + "`")
    - name: settings
      expression: >-
        (variables.pod.?hostNetwork.orValue(false) || variables.pod.?hostPID.orValue(false) ||
          variables.pod.?hostIPC.orValue(false) ? ["the node's network or processes"] : []) +
        (variables.pod.?automountServiceAccountToken.orValue(true) ||
          !variables.pod.serviceAccountName.startsWith("hivelet-zombie-") ? ["a ServiceAccount's token"] : []) +
        (object.metadata.?labels[?"hivelet.dev/role"].orValue("") != "zombie" ? ["another `hivelet.dev/role`"] : [])
        {{- with .Values.zombies.runtimeClassName }} +
        (variables.pod.?runtimeClassName.orValue("") != {{ quote . }} ? ["another RuntimeClass"] : [])
        {{- end }}
    - name: added
      expression: variables.volumes + variables.secretVariables + variables.powerfulContainers + variables.settings
  validations:
    - expression: size(variables.added) == 0
      reason: Forbidden
      message: A zombie may hold no credential, and have no access to its node.
      messageExpression: >-
        "A mutating webhook or policy gave the zombie " + variables.added[0] + ". A zombie runs untrusted code, so it
        may hold no credential, and have no access to its node. Make that mutator or sidecar injector skip pods with
        the label `hivelet.dev/role=zombie`."
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hivelet-zombies
  labels: {{- include "hivelet.labels" "zombie" | nindent 4 }}
spec:
  policyName: hivelet-zombies
  validationActions: [Deny]
