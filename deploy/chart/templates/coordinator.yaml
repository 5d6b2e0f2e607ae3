{{- define "argosy.coordinator" -}}
{{- /* The API asks for no credentials, so only a port-forward reaches it. */}}
args:
  - --api-listen=127.0.0.1:7422
ports:
  - {name: api, containerPort: 7422}
{{- end }}

{{- include "argosy.workload" (list . "coordinator" "Deployment" (include "argosy.coordinator" .)) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "argosy.metadata" (list . "coordinator") | nindent 2 }}
spec:
  selector: {{- include "argosy.selector" "coordinator" | nindent 4 }}
  ports:
    - {name: http, port: 7421, targetPort: http}
