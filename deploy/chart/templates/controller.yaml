{{- define "argosy.controller" -}}
args:
  - --shard-id=$(POD_NAME)
  - --repo-server=argosy-repo-server:7410
  {{- with .Values.controller.healthDir }}
  - {{ printf "--health-dir=%s" . | quote }}
  {{- end }}
env:
  {{- with .Values.controller.argocdRedis }}
  {{- if and (or .passwordFrom .podLabels) (not (or .url .urlFrom)) }}
  {{- fail "controller.argocdRedis needs url or urlFrom" }}
  {{- else if and .passwordFrom (not (contains "$(REDIS_PASSWORD)" (.url | default ""))) }}
  {{- fail "controller.argocdRedis.passwordFrom needs $(REDIS_PASSWORD) in url: redis://:$(REDIS_PASSWORD)@HOST:6379" }}
  {{- end }}
  {{- include "argosy.variable" (list "REDIS_PASSWORD" "" .passwordFrom) | nindent 2 }}
  {{- include "argosy.variable" (list "ARGOSY_ARGOCD_REDIS_URL" .url .urlFrom) | nindent 2 }}
  {{- end }}
{{- end }}

{{- /* A StatefulSet, since a shard that restarts under its name gets its slots back. */}}
{{- include "argosy.workload" (list . "controller" "StatefulSet" (include "argosy.controller" .)) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "argosy.metadata" (list . "controller") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "argosy.selector" "controller" | nindent 4 }}
  ports:
    - {name: http, port: 7431, targetPort: http}
