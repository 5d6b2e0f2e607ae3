{{/* What is in the cluster already. Each gives "true" or nothing. `helm template` sees no objects. */}}

{{- define "argosy.seesCluster" -}}
{{- if lookup "v1" "ServiceAccount" .Release.Namespace "" }}true{{ end }}
{{- end }}

{{/* Takes (list $ OBJECT). */}}
{{- define "argosy.isOurs" -}}
{{- $release := (first .).Release }}
{{- $annotations := dig "metadata" "annotations" dict (last .) }}
{{- $owner := printf "%s/%s" (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") }}
{{- if eq $owner (printf "%s/%s" $release.Namespace $release.Name) }}true{{ end }}
{{- end }}

{{/* Takes (list $ NAME), where NAME is a part of the name of one of Argo CD's workloads. */}}
{{- define "argosy.runsHere" -}}
{{- $namespace := (first .).Release.Namespace }}
{{- $name := last . }}
{{- $found := "" }}
{{- range $kind := list "StatefulSet" "Deployment" }}
{{- range (lookup "apps/v1" $kind $namespace "").items }}
{{- if and (contains $name .metadata.name) .spec.replicas }}{{ $found = "true" }}{{ end }}
{{- end }}
{{- end }}
{{- $found }}
{{- end }}

{{/* The data of argosy-cm, as YAML. */}}
{{- define "argosy.settings" -}}
{{- $live := dig "data" dict (lookup "v1" "ConfigMap" .Release.Namespace "argosy-cm") }}
{{- $data := dict }}
{{- if include "argosy.runsHere" (list . "application-controller") }}{{ $_ := set $data "clusters" "claimed" }}{{ end }}
{{- if include "argosy.runsHere" (list . "applicationset-controller") }}{{ $_ := set $data "applicationSets" "false" }}{{ end }}
{{- $data = mergeOverwrite $data (pick $live "clusters" "applicationSets") }}
{{- range $key, $value := .Values.settings }}
{{- $_ := set $data $key (kindIs "map" $value | ternary (toYaml $value) (toString $value)) }}
{{- end }}
{{- toYaml $data }}
{{- end }}
