{{- /* The operator makes the policies of the agents' namespaces, since the chart cannot know those. */}}
{{- if .Values.networkPolicy.enabled }}
{{- $gateway := dict "podSelector" (dict "matchLabels" (include "hivelet.labels" "gateway" | fromYaml)) }}
{{- $builders := dict "namespaceSelector" dict "podSelector" (dict "matchLabels" (dict "hivelet.dev/role" "builder")) }}
{{- $askers := ternary (append .Values.networkPolicy.apiServer $builders) list (not (empty .Values.networkPolicy.apiServer)) }}
{{- $metrics := dict "ports" (list (dict "port" 9090)) }}
{{- $scrapers := dict "ports" $metrics.ports "from" (append .Values.networkPolicy.metrics (dict "podSelector" dict)) }}
{{- $ingress := dict
  "operator" (list $metrics)
  "gateway" (list (dict "ports" (list (dict "port" 8080) (dict "port" 8081) (dict "port" 8443))) $scrapers)
  "guardian" (list (dict "ports" (list (dict "port" 8443)) "from" $askers) $metrics)
  "redis" (list (dict "ports" (list (dict "port" 6379)) "from" (list $gateway)))
  "test" list
}}
{{- $dns := list (dict "port" 53 "protocol" "UDP") (dict "port" 53) (dict "port" 5353 "protocol" "UDP") (dict "port" 5353) }}
{{- $platform := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "hivelet")) }}
{{- $workers := dict "namespaceSelector" dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/managed-by" "hivelet")) }}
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
  ingress: {{ toJson $rules }}
  {{- if eq $component "redis" }}
  policyTypes: [Ingress]
  {{- else }}
  policyTypes: [Ingress, Egress]
  {{- $own := ternary (list $platform $workers) (list $gateway) (eq $component "gateway") }}
  egress: {{ concat (list (dict "ports" $dns) (dict "to" $own)) $.Values.networkPolicy.egress | toJson }}
  {{- end }}
{{- end }}
{{- end }}
