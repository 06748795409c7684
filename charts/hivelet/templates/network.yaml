{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hivelet-zombies
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "zombie" | nindent 4 }}
spec: {{- include "hivelet.zombieNetwork" . | nindent 2 }}
{{- $gateway := dict "podSelector" (dict "matchLabels" (include "hivelet.labels" "gateway" | fromYaml)) }}
{{- $metrics := dict "ports" (list (dict "port" 9090)) }}
{{- $ingress := dict
  "operator" (list $metrics)
  "gateway" (list (dict "ports" (list (dict "port" 8080) (dict "port" 8443))) $metrics)
  "guardian" (list (dict "ports" (list (dict "port" 8443)) "from" .Values.networkPolicy.apiServer) $metrics)
  "redis" (list (dict "ports" (list (dict "port" 6379)) "from" (list $gateway)))
}}
{{- range $component, $rules := $ingress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hivelet-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "hivelet.labels" $component | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "hivelet.labels" $component | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{ toJson $rules }}
{{- end }}
{{- end }}
