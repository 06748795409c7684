{{- /* Both lead to the gateway's port `public`, which has no route for metrics, workers or the operator. */}}
{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hivelet
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host." (.host | default nil) | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: hivelet-gateway, port: {number: 8081}}}
{{- end }}
{{- end }}
{{- with .Values.httpRoute }}
{{- if .enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: hivelet
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  parentRefs: {{ required "httpRoute.enabled needs httpRoute.parentRefs." (.parentRefs | default nil) | toJson }}
  hostnames: [{{ required "httpRoute.enabled needs httpRoute.host." (.host | default nil) | quote }}]
  rules:
    - backendRefs: [{name: hivelet-gateway, port: 8081}]
      {{- with .requestTimeout }}
      timeouts: {request: {{ quote . }}}
      {{- end }}
{{- end }}
{{- end }}
