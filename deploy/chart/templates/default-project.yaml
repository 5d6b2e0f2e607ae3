{{- if .Values.defaultProject }}
{{- $sees := include "argosy.seesCluster" . }}
{{- $isServed := .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/AppProject" }}
{{- if or (not $isServed) (and $sees (not (lookup "argoproj.io/v1alpha1" "AppProject" .Release.Namespace "default"))) }}
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: default
  namespace: {{ quote .Release.Namespace }}
  {{- /* A hook, as the CRDs are. */}}
  {{- if $sees }}
  annotations:
    helm.sh/hook: post-install
  {{- end }}
spec:
  sourceRepos: ["*"]
  destinations:
    - {server: "*", namespace: "*"}
  clusterResourceWhitelist:
    - {group: "*", kind: "*"}
{{- end }}
{{- end }}
