{{/* Objects have fixed names: so have the Leases, and a namespace holds one fleet. */}}

{{/* Takes a component. */}}
{{- define "argosy.selector" -}}
app.kubernetes.io/name: argosy
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ COMPONENT [SUFFIX]). */}}
{{- define "argosy.metadata" -}}
name: argosy-{{ rest . | join "-" }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "argosy.selector" (index . 1) | nindent 2 }}
{{- end }}

{{- define "argosy.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "argosy.anyAddress" -}}
{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- end }}

{{/* Takes a component. Its HTTP port is the next. */}}
{{- define "argosy.grpcPort" -}}
{{ get (dict "repo-server" 7410 "coordinator" 7420 "controller" 7430) . }}
{{- end }}

{{/* Takes (list $ COMPONENT), and gives its values, over the common ones, as YAML. */}}
{{- define "argosy.values" -}}
{{- $all := (first .).Values }}
{{- $values := deepCopy $all.common }}
{{- range $key, $value := get $all (last . | replace "repo-server" "repoServer") | default dict }}
{{- $_ := set $values $key $value }}
{{- end }}
{{- toYaml $values }}
{{- end }}

{{- define "argosy.destinationNamespaces" -}}
{{- $given := .Values.destinationNamespaces }}
{{- kindIs "slice" $given | ternary $given (list .Release.Namespace) | uniq | join "," }}
{{- end }}
