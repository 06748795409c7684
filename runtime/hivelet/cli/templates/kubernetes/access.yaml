# What the troubleshooter may do in its namespace. Apply this file with kubectl, because `hivelet deploy` skips it.
# To let it look at another namespace, create the Role there too, and bind it to this ServiceAccount.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: troubleshooter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: troubleshooter
rules:
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  # Each change waits for an approval. Remove these two rules for an agent that can only read.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: troubleshooter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: troubleshooter}
subjects:
  - {kind: ServiceAccount, name: troubleshooter}
