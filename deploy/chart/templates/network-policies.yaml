{{- if .Values.networkPolicy.enabled }}
{{- $callers := dict "repo-server" (list "controller") "coordinator" (list "controller" "coordinator") "controller" (list "coordinator") }}
{{- if .Values.redis.enabled }}
{{- $_ := set $callers "redis" (list "repo-server") }}
{{- end }}
{{- range $component, $from := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "argosy.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "argosy.selector" $component | nindent 6 }}
  policyTypes: [Ingress{{ if eq $component "repo-server" }}, Egress{{ end }}]
  ingress:
    - ports: [{port: {{ include "argosy.grpcPort" $component | default 6379 }}}]
      from:
        {{- range $from }}
        - podSelector:
            matchLabels: {{- include "argosy.selector" . | nindent 14 }}
        {{- end }}
    {{- with include "argosy.grpcPort" $component }}
    - ports: [{port: {{ add1 . }}}]
      {{- with $.Values.networkPolicy.httpFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- if eq $component "repo-server" }}
  egress:
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels: {{- include "argosy.selector" "redis" | nindent 14 }}
    {{- with $.Values.networkPolicy.repoServerEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- with .Values.controller.argocdRedis.podLabels }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "argosy.metadata" (list $ "controller" "to-argocd-redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "argosy.selector" "controller" | nindent 14 }}
{{- end }}
