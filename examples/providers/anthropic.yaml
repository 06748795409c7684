# kubectl create secret generic anthropic --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: anthropic}
spec:
  model:
    name: anthropic/claude-sonnet-5-5
    apiKeySecret: {name: anthropic, key: key}
