# kubectl create secret generic gemini --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: gemini}
spec:
  model:
    name: gemini/gemini-3.8-flash
    apiKeySecret: {name: gemini, key: key}
