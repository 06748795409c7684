apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: NAME
spec:
  description: Counts the words of a text. # A swarm routes requests by this and by `skills`.
  code:
    module: MODULE:agent
