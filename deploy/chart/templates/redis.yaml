{{- if .Values.redis.enabled }}
{{- $self := list . "redis" }}
{{- include "argosy.serviceAccount" $self }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "argosy.selector" "redis" | nindent 6 }}
  template: {{- include "argosy.pod" $self | nindent 4 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          command: [redis-server]
          args:
            - --bind
            - {{ ternary "::" "0.0.0.0" .Values.ipv6 | quote }}
            - --port
            - "6379"
            - --requirepass
            - $(REDIS_PASSWORD)
            - --save
            - ""
            - --maxmemory
            - {{ .Values.redis.maxMemory | quote }}
            - --maxmemory-policy
            - allkeys-lru
          env: {{- include "argosy.variable" (list "REDIS_PASSWORD" "" (dict "name" "argosy-cache" "key" "redisPassword")) | trim | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "argosy.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "argosy.selector" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
