apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: shouter
spec:
  description: Says a text louder.
  image: shouter:1 # From the Dockerfile here. On a laptop, you start it yourself.
  a2a: {port: 9000, untrusted: true}
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: choir
spec:
  agents: [shouter]
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: shout
spec:
  swarm: choir
  goal: hello
