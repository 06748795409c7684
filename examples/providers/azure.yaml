# kubectl create secret generic azure --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: azure}
spec:
  model:
    name: azure/responses/prod-chat   # Your deployment, through the Responses API.
    baseUrl: https://my-resource.openai.azure.com
    apiKeySecret: {name: azure, key: key}
    parameters:
      base_model: azure/gpt-6-luna    # The model that it serves.
