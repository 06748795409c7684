# kubectl create secret generic openai --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: openai}
spec:
  model:
    name: openai/gpt-6-luna
    apiKeySecret: {name: openai, key: key}
