# kubectl create secret generic aws --from-literal=id=... --from-literal=secret=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: bedrock}
spec:
  model:
    name: bedrock/us.anthropic.claude-haiku-5-5
    parameters: {aws_region_name: us-east-1}
    secretParameters:
      aws_access_key_id: {name: aws, key: id}
      aws_secret_access_key: {name: aws, key: secret}
