{{- /* A role with its binding. Takes (list $ COMPONENT NAME NAMESPACE RULES); with no namespace, for the whole cluster. */}}
{{- define "argosy.grant" -}}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $namespace := index . 3 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $name := print "argosy-" (index . 2) }}
{{- if ne $namespace $.Release.Namespace }}
{{- $name = print $name ":" $.Release.Namespace }}
{{- end }}
{{- $metadata := dict "name" $name "labels" (include "argosy.selector" $component | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- last . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: argosy-{{ $component }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}

{{- define "argosy.rules.coordinator" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argocd-cm, argocd-cmd-params-cm, argocd-ssh-known-hosts-cm, argocd-tls-certs-cm, argosy-cm]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argosy-assignment]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{- define "argosy.rules.coordinator-applications" }}
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list, watch]
- apiGroups: [argoproj.io]
  resources: [applicationsets]
  verbs: [list, watch]
{{- end }}

{{- /* Generators may name any ConfigMap or Secret. A cluster Secret is patched if it asks for its version as a label. */}}
{{- define "argosy.rules.controller" }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argosy-assignment]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, patch]
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [get, list, watch, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
{{- end }}

{{- /* Some clusters ask for applicationsets/finalizers before a set may be named as an owner. */}}
{{- define "argosy.rules.controller-applications" }}
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [argoproj.io]
  resources: [applicationsets]
  verbs: [get, list, watch, patch]
- apiGroups: [argoproj.io]
  resources: [applicationsets/status]
  verbs: [patch]
- apiGroups: [argoproj.io]
  resources: [applicationsets/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [events]
  verbs: [get, create, patch]
{{- end }}

{{- define "argosy.rules.init-secrets" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [argosy-cache, argosy-tls]
  verbs: [get, patch]
{{- end }}

{{- if and .Values.namespaceOnly .Values.applicationNamespaces }}
{{- fail "applicationNamespaces needs the right to watch Applications in all namespaces: unset it, or namespaceOnly" }}
{{- end }}
{{- if and (not .Values.namespaceOnly) (kindIs "slice" .Values.destinationNamespaces) }}
{{- fail "destinationNamespaces has no effect without namespaceOnly: true" }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $home := .Release.Namespace }}
{{- /* argocd-cmd-params-cm can name further application namespaces at any time. */}}
{{- $applicationsIn := ternary $home "" .Values.namespaceOnly }}
{{- range $component := list "coordinator" "controller" }}
{{- $name := print $component "-applications" }}
{{- include "argosy.grant" (list $ $component $component $home (include (print "argosy.rules." $component) $)) }}
{{- include "argosy.grant" (list $ $component $name $applicationsIn (include (print "argosy.rules." $name) $)) }}
{{- end }}

{{- with .Values.rbac.deployRules }}
{{- $destinations := include "argosy.destinationNamespaces" $ | splitList "," | compact }}
{{- range $namespace := ternary $destinations (list "") $.Values.namespaceOnly }}
{{- include "argosy.grant" (list $ "controller" "deploy" $namespace (toYaml $.Values.rbac.deployRules)) }}
{{- end }}
{{- end }}

{{- if eq .Values.keys "job" }}
{{- include "argosy.grant" (list . "init-secrets" "init-secrets" $home (include "argosy.rules.init-secrets" .)) }}
{{- end }}
{{- end }}
