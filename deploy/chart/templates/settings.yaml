{{- $live := lookup "v1" "ConfigMap" .Release.Namespace "argosy-cm" }}
{{- $data := include "argosy.settings" . | fromYaml }}
{{- if and $live (not (include "argosy.isOurs" (list . $live))) }}
{{- if .Values.settings }}
{{- fail "the ConfigMap argosy-cm is not this release's: edit it and leave `settings` empty, or delete it" }}
{{- end }}
{{- else if or $live $data }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: argosy-cm
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: argosy
  annotations:
    {{- /* During an uninstall, a shard that is still running would take its loss for `clusters: all`. */}}
    helm.sh/resource-policy: keep
data: {{- toYaml $data | nindent 2 }}
{{- end }}
