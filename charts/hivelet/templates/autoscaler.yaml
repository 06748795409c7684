{{/* Says whether the gateways have an autoscaler. None can keep zero replicas. */}}
{{- define "hivelet.autoscaled" -}}
{{ if and (.Values.gateway.autoscaling).enabled .Values.gateway.replicas }}true{{ end }}
{{- end }}

{{/*
Renders the gateways' `replicas`, which under an autoscaler must stay as the cluster has them.

Leaving the field out resets it to 1 if Helm applies on the client, or while Helm still owns the field. Then the current
number is repeated. Otherwise the field is left out, since repeating it would conflict with a change made meanwhile.
*/}}
{{- define "hivelet.gatewayReplicas" -}}
{{- if not (include "hivelet.autoscaled" .) -}}
replicas: {{ .Values.gateway.replicas }}
{{- else }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace "hivelet-gateway" }}
{{- $applied := false }}
{{- $owned := false }}
{{- range .metadata.managedFields }}
{{- if and (eq .operation "Apply") (dig "f:spec" "f:selector" nil .fieldsV1 | kindIs "map") }}
{{- $applied = true }}
{{- $owned = or $owned (hasKey (index .fieldsV1 "f:spec") "f:replicas") }}
{{- end }}
{{- end }}
{{- if or $owned (not $applied) (not .spec.replicas) -}}
replicas: {{ .spec.replicas | default $.Values.gateway.replicas }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "hivelet.autoscaled" . }}
{{- $scaling := .Values.gateway.autoscaling }}
{{- if lt (int $scaling.maxReplicas) (int .Values.gateway.replicas) }}
{{- fail "gateway.autoscaling.maxReplicas must be at least gateway.replicas." }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hivelet-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "hivelet.labels" "gateway" | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hivelet-gateway}
  minReplicas: {{ .Values.gateway.replicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    # A gateway is full at one core, whatever it requests, so the target is not a share of the request. Sidecars do not count.
    - type: ContainerResource
      containerResource:
        name: cpu
        container: gateway
        target: {type: AverageValue, averageValue: {{ $scaling.targetMillicores }}m}
  behavior:
    # A new gateway is busy for some seconds with its imports, which is no reason for another.
    scaleUp:
      stabilizationWindowSeconds: 30
    # As in a rolling update, a gateway drains before it goes. The next one goes only after that.
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - {type: Pods, value: 1, periodSeconds: {{ min 1800 (add .Values.gateway.drainSeconds 15) }}}
{{- end }}
