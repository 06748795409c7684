apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: NAME
spec:
  description: Answers questions. # A swarm routes requests by this and by `skills`.
  instructions: Answer briefly.
  tools: [read_file]
