{{- $names := list "cache" }}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $names = append $names "tls" }}
{{- end }}

{{- range $name := $names }}
{{- $data := (lookup "v1" "Secret" $.Release.Namespace (print "argosy-" $name)).data }}
{{- if or $data (eq $.Values.keys "job") }}
{{- else if eq $name "tls" }}
{{- /* The authority's key is thrown away, so that it can never sign another certificate. */}}
{{- $authority := genCA "argosy-ca" 3650 }}
{{- $issued := genSignedCert "argosy" nil (list "argosy") 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- else }}
{{- $data = dict "cacheKey" (randAlphaNum 48 | b64enc) "redisPassword" (randAlphaNum 48 | b64enc) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "argosy.metadata" (list $ $name) | nindent 2 }}
{{- with $data }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- if eq .Values.keys "job" }}
{{- $self := list . "init-secrets" }}
---
{{ include "argosy.serviceAccount" $self }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
  annotations:
    {{- /* Or a GitOps tool would take its end for drift. */}}
    argocd.argoproj.io/hook: Sync
spec:
  {{- /* A Job cannot be changed, so it makes way for the next version's. */}}
  ttlSecondsAfterFinished: 60
  template: {{- include "argosy.pod" $self | nindent 4 }}
      restartPolicy: OnFailure
      containers:
        - name: init-secrets
          image: {{ include "argosy.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - init-secrets
            - --namespace=$(POD_NAMESPACE)
            {{- range $names }}
            - --{{ . }}-secret=argosy-{{ . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
{{- end }}
