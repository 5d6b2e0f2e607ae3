{{- $labels := merge (dict "app.kubernetes.io/name" "argosy") .Values.monitoring.labels }}
{{- $metadata := dict "name" "argosy" "namespace" .Release.Namespace "labels" $labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
  podMetricsEndpoints:
    {{- /* An application's own `namespace` label must not be renamed. */}}
    - {port: http, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $_ := set $labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- set $metadata "name" "argosy-grafana-dashboard" | toYaml | nindent 2 }}
data:
  argosy.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
