{{- $labels := merge (include "hivelet.labels" "metrics" | fromYaml) .Values.metrics.labels }}
# This Service includes each pod that has a port of that name, even a pod that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: hivelet-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "metrics" | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hivelet}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hivelet
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "hivelet.labels" "metrics" | nindent 6 }}
  endpoints:
    - port: metrics
      # Without this, Prometheus would rename the label `namespace` of a model's metrics.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: job, replacement: hivelet-$1}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hivelet-workers
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- with .Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ append . $.Release.Namespace | uniq | toJson }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: hivelet}
  podMetricsEndpoints:
    - port: health
      relabelings:
        - {targetLabel: job, replacement: hivelet-worker}
{{- end }}
{{- if .Values.metrics.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hivelet
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hivelet-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ merge $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  hivelet.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
