{{- range $component := list "operator" "guardian" "gateway" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hivelet-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hivelet.labels" $component | nindent 6 }}
{{- end }}
