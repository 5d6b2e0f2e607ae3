{{- define "argosy.repoServer" -}}
{{- $own := .Values.repoServer }}
{{- $redis := .Values.redis }}
{{- /* A sidecar with no name counts as absent while it starts, and another tool would render its sources. */}}
{{- if lt (len ($own.pluginNames | default list)) (len ($own.pluginSidecars | default list)) }}
{{- fail "repoServer.pluginNames needs the plugin of each of pluginSidecars, as NAME or NAME-VERSION" }}
{{- else if and $own.pluginNames (not $own.pluginSidecars) }}
{{- fail "repoServer.pluginNames has no effect without pluginSidecars" }}
{{- end }}
args:
  - --data-dir=/var/lib/argosy
  - --parallelism={{ int $own.parallelism }}
  - --cache-mib={{ int $own.cacheMiB }}
  - --disk-mib={{ int $own.diskMiB }}
  {{- with $own.pluginDir }}
  - {{ printf "--plugin-dir=%s" . | quote }}
  {{- end }}
env:
  {{- if $redis.enabled }}
  {{- if or $redis.url $redis.urlFrom }}{{ fail "give either redis.enabled, for the chart's Redis, or redis.url or redis.urlFrom, for your own" }}{{ end }}
  {{- include "argosy.variable" (list "REDIS_PASSWORD" "" (dict "name" "argosy-cache" "key" "redisPassword")) | nindent 2 }}
  {{- include "argosy.variable" (list "ARGOSY_REDIS_URL" "redis://:$(REDIS_PASSWORD)@argosy-redis:6379" "") | nindent 2 }}
  {{- end }}
  {{- include "argosy.variable" (list "ARGOSY_REDIS_URL" $redis.url $redis.urlFrom) | nindent 2 }}
  {{- include "argosy.variable" (list "ARGOSY_CACHE_KEY" "" (dict "name" "argosy-cache" "key" "cacheKey")) | nindent 2 }}
  {{- include "argosy.variable" (list "ARGOSY_PLUGIN_SIDECARS" (join "," $own.pluginNames) "") | nindent 2 }}
  {{- if $own.pluginSidecars }}
  - {name: ARGOSY_PLUGIN_SOCKET_DIR, value: /home/argocd/cmp-server/plugins}
  {{- end }}
volumeMounts:
  - {name: data, mountPath: /var/lib/argosy}
  {{- if $own.pluginSidecars }}
  - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
  {{- end }}
volumes:
  - {name: data, emptyDir: {sizeLimit: {{ add $own.diskMiB 6144 }}Mi}}
  {{- if $own.pluginSidecars }}
  - {name: plugins, emptyDir: {}}
  - {name: var-files, emptyDir: {}}
initContainers:
  - name: copy-cmp-server
    image: {{ $own.argocdImage | quote }}
    command: [cp, --remove-destination, /usr/local/bin/argocd, /var/run/argocd/argocd-cmp-server]
    resources: {{- toYaml $own.resources | nindent 6 }}
    securityContext: {{- toYaml .Values.securityContext | nindent 6 }}
    volumeMounts:
      - {name: var-files, mountPath: /var/run/argocd}
  {{- end }}
{{- end }}

{{- include "argosy.workload" (list . "repo-server" "Deployment" (include "argosy.repoServer" .)) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "argosy.metadata" (list . "repo-server") | nindent 2 }}
spec:
  {{- /* Shards choose a replica by repository, so they need every address. */}}
  clusterIP: None
  selector: {{- include "argosy.selector" "repo-server" | nindent 4 }}
  ports:
    - {name: grpc, port: 7410, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" .Values.tls.enabled }}}
    - {name: http, port: 7411, targetPort: http}
