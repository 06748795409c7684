apiVersion: v2
name: hivelet
description: Durable AI agents and swarms on Kubernetes.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
