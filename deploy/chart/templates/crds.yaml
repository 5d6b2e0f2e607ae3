{{- /* Not in crds/, since Helm 4 applies that folder over CRDs that exist. */}}
{{- if .Values.crds }}
{{- $annotations := dict "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- /* A hook is no part of the release, so no upgrade or uninstall touches it. Other tools delete a hook to run it again. */}}
{{- if include "argosy.seesCluster" . }}
{{- $annotations = dict "helm.sh/hook" "pre-install,pre-upgrade" }}
{{- end }}
{{- range $crd := .Files.Get "files/crds.json" | fromJsonArray }}
{{- $isServed := $.Capabilities.APIVersions.Has (print "argoproj.io/v1alpha1/" $crd.spec.names.kind) }}
{{- if not (or $isServed (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name)) }}
{{- $_ := set $crd.metadata "annotations" $annotations }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
