{{/* What all Pods share. Takes (list $ COMPONENT), and ends within `spec`. */}}
{{- define "argosy.pod" -}}
{{- $ := first . }}
{{- $component := last . }}
{{- $own := include "argosy.values" . | fromYaml -}}
metadata:
  labels: {{- merge (include "argosy.selector" $component | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $own.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: argosy-{{ $component }}
  automountServiceAccountToken: {{ not (has $component (list "repo-server" "redis")) }}
  {{- /* Their variables would begin with ARGOSY_, as those of flags do. */}}
  enableServiceLinks: false
  securityContext: {{- toYaml $.Values.podSecurityContext | nindent 4 }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $own $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* The Pod of a service. Takes (list $ COMPONENT PARTS), where PARTS is the YAML of what only this service has. */}}
{{- define "argosy.servicePod" -}}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $parts := last . | fromYaml }}
{{- with $parts.Error }}{{ fail . }}{{ end }}
{{- $own := include "argosy.values" (list $ $component) | fromYaml }}
{{- $grpc := include "argosy.grpcPort" $component | int }}
{{- include "argosy.pod" (list $ $component) }}
  topologySpreadConstraints:
  {{- with $own.topologySpreadConstraints }}
    {{- toYaml . | nindent 4 }}
  {{- else }}
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "argosy.selector" $component | nindent 10 }}
  {{- end }}
  {{- with concat ($parts.initContainers | default list) ($own.initContainers | default list) }}
  initContainers: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: {{ $component }}
      image: {{ include "argosy.image" $ | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      args:
        - {{ $component }}
        - --listen={{ include "argosy.anyAddress" $ }}:{{ $grpc }}
        - --http-listen={{ include "argosy.anyAddress" $ }}:{{ add1 $grpc }}
        {{- if ne $component "repo-server" }}
        - --advertise={{ ternary "[$(POD_IP)]" "$(POD_IP)" $.Values.ipv6 }}:{{ $grpc }}
        - --namespace=$(POD_NAMESPACE)
        {{- with $.Values.applicationNamespaces }}
        - {{ printf "--application-namespaces=%s" (join "," .) | quote }}
        {{- end }}
        {{- end }}
        {{- if $.Values.tls.enabled }}
        - --tls-cert=/etc/argosy/tls/tls.crt
        - --tls-key=/etc/argosy/tls/tls.key
        - --tls-ca=/etc/argosy/tls/ca.crt
        {{- else }}
        - --insecure
        {{- end }}
        - --log-level={{ $.Values.log.level }}
        - --log-format={{ $.Values.log.format }}
        {{- with $.Values.otlpEndpoint }}
        - {{ printf "--otlp-endpoint=%s" . | quote }}
        {{- end }}
        {{- concat $parts.args ($own.extraArgs | default list) | toYaml | nindent 8 }}
      env:
        {{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_IP" "status.podIP" }}
        - name: {{ $name }}
          valueFrom: {fieldRef: {fieldPath: {{ $field }}}}
        {{- end }}
        {{- /* With no CPU limit, the runtime would start a thread for each core of the node. */}}
        {{- $threads := list (dict "name" "TOKIO_WORKER_THREADS" "value" "4") }}
        {{- range $own.extraEnv }}{{ if eq .name "TOKIO_WORKER_THREADS" }}{{ $threads = list }}{{ end }}{{ end }}
        {{- concat $threads ($own.extraEnv | default list) ($parts.env | default list) | toYaml | nindent 8 }}
      {{- with $own.extraEnvFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: grpc, containerPort: {{ $grpc }}}
        - {name: http, containerPort: {{ add1 $grpc }}}
        {{- with $parts.ports }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext: {{- toYaml $.Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $.Values.tls.enabled }}
        - {name: tls, mountPath: /etc/argosy/tls, readOnly: true}
        {{- end }}
        {{- with concat ($parts.volumeMounts | default list) ($own.extraVolumeMounts | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with concat ($own.pluginSidecars | default list) ($own.extraContainers | default list) }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  volumes:
    - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
    {{- if $.Values.tls.enabled }}
    - name: tls
      secret:
        secretName: {{ $.Values.tls.existingSecret | default "argosy-tls" | quote }}
        {{- /* Named, so that the Pod waits while the Secret is empty. */}}
        items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
    {{- end }}
    {{- with concat ($parts.volumes | default list) ($own.extraVolumes | default list) }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "argosy.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "argosy.metadata" . | nindent 2 }}
  {{- with (include "argosy.values" . | fromYaml).serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}

{{/* A service's workload, with its ServiceAccount, autoscaler and disruption budget. Takes (list $ COMPONENT KIND PARTS). */}}
{{- define "argosy.workload" -}}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $kind := index . 2 }}
{{- $self := list $ $component }}
{{- $own := include "argosy.values" $self | fromYaml }}
{{- $scales := dig "autoscaling" "enabled" false $own }}
{{- include "argosy.serviceAccount" $self }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
spec:
  {{- if not $scales }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: argosy-{{ $component }}
  podManagementPolicy: Parallel
  {{- end }}
  selector:
    matchLabels: {{- include "argosy.selector" $component | nindent 6 }}
  template: {{- include "argosy.servicePod" (append $self (last .)) | nindent 4 }}
{{- if $scales }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ $kind }}, name: argosy-{{ $component }}}
  {{- if not $own.replicas }}{{ fail "replicas: 0 needs autoscaling.enabled: false" }}{{ end }}
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ max $own.replicas $own.autoscaling.maxReplicas }}
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: {{ $component }}
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
  {{- with $own.autoscaling.behavior }}
  behavior: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if not (kindIs "invalid" $own.maxUnavailable) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "argosy.selector" $component | nindent 6 }}
{{- end }}
{{- end }}

{{/* A variable with a value or from a Secret, as an item of `env`. Takes (list NAME VALUE {name, key}). */}}
{{- define "argosy.variable" -}}
{{- if and (last .) (index . 1) }}
{{- fail (printf "give either url or urlFrom for %s" (first .)) }}
{{- else if last . }}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {{ last . | toJson }}}
{{- else if index . 1 }}
- name: {{ first . }}
  value: {{ index . 1 | quote }}
{{- end }}
{{- end }}
