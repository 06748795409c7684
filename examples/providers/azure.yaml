# kubectl create secret generic azure --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: azure}
spec:
  model:
    name: azure/gpt-4o                # The name of your deployment. Under another name, give `cost` and `capabilities`.
    baseUrl: https://my-resource.openai.azure.com
    apiKeySecret: {name: azure, key: key}
    parameters: {api_version: "2024-10-21"}
