{{- /* Without it, a shard would watch the whole cluster. Argo CD would obey it too. */}}
{{- $namespaces := include "argosy.destinationNamespaces" . }}
{{- if and .Values.namespaceOnly .Values.inClusterSecret $namespaces }}
{{- $server := "https://kubernetes.default.svc" }}
{{- $isWanted := not (include "argosy.runsHere" (list . "application-controller")) }}
{{- range (lookup "v1" "Secret" .Release.Namespace "").items }}
{{- if eq (dig "data" "server" "" . | b64dec | trimSuffix "/") $server }}
{{- $isWanted = include "argosy.isOurs" (list $ .) }}
{{- end }}
{{- end }}
{{- if $isWanted }}
apiVersion: v1
kind: Secret
metadata:
  name: argosy-in-cluster
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: argosy
    argocd.argoproj.io/secret-type: cluster
stringData:
  name: in-cluster
  server: {{ $server }}
  namespaces: {{ quote $namespaces }}
{{- end }}
{{- end }}
