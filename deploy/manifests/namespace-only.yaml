# Made from deploy/chart by scripts/render-manifests.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: controller
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7430}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: coordinator
    - ports: [{port: 7431}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: argosy-coordinator
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: coordinator
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7420}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: controller
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: coordinator
    - ports: [{port: 7421}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: repo-server
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7410}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: controller
    - ports: [{port: 7411}]
  egress:
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: redis
    - ports:
      - port: 53
        protocol: UDP
      - port: 53
        protocol: TCP
    - to:
      - namespaceSelector: {}
      - ipBlock:
          cidr: 0.0.0.0/0
          except:
          - 169.254.0.0/16
      - ipBlock:
          cidr: ::/0
          except:
          - fe80::/10
          - fd00:ec2::/32
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: argosy-coordinator
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: coordinator
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: repo-server
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: argosy-coordinator
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: argosy-init-secrets
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: init-secrets
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: argosy-cache
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: cache
---
apiVersion: v1
kind: Secret
metadata:
  name: argosy-tls
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: tls
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: coordinator
    app.kubernetes.io/name: argosy
  name: argosy-coordinator
  namespace: argocd
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: coordinator
    app.kubernetes.io/name: argosy
  name: argosy-coordinator-applications
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-controller
  namespace: argocd
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-controller-applications
  namespace: argocd
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-deploy
  namespace: argocd
rules:
  - apiGroups:
    - '*'
    resources:
    - '*'
    verbs:
    - '*'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: init-secrets
    app.kubernetes.io/name: argosy
  name: argosy-init-secrets
  namespace: argocd
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [argosy-cache, argosy-tls]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: coordinator
    app.kubernetes.io/name: argosy
  name: argosy-coordinator
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-coordinator"}
subjects:
  - {kind: ServiceAccount, name: argosy-coordinator, namespace: "argocd"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: coordinator
    app.kubernetes.io/name: argosy
  name: argosy-coordinator-applications
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-coordinator-applications"}
subjects:
  - {kind: ServiceAccount, name: argosy-coordinator, namespace: "argocd"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-controller
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-controller"}
subjects:
  - {kind: ServiceAccount, name: argosy-controller, namespace: "argocd"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-controller-applications
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-controller-applications"}
subjects:
  - {kind: ServiceAccount, name: argosy-controller, namespace: "argocd"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: argosy
  name: argosy-deploy
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-deploy"}
subjects:
  - {kind: ServiceAccount, name: argosy-controller, namespace: "argocd"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: init-secrets
    app.kubernetes.io/name: argosy
  name: argosy-init-secrets
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "argosy-init-secrets"}
subjects:
  - {kind: ServiceAccount, name: argosy-init-secrets, namespace: "argocd"}
---
apiVersion: v1
kind: Service
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
  ports:
    - {name: http, port: 7431, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: argosy-coordinator
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
spec:
  selector:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
  ports:
    - {name: http, port: 7421, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
  ports:
    - {name: grpc, port: 7410, targetPort: grpc, appProtocol: tls}
    - {name: http, port: 7411, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argosy-coordinator
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: coordinator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: coordinator
        app.kubernetes.io/name: argosy
    spec:
      serviceAccountName: argosy-coordinator
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: coordinator
      containers:
        - name: coordinator
          image: "argosy:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - coordinator
            - --listen=0.0.0.0:7420
            - --http-listen=0.0.0.0:7421
            - --advertise=$(POD_IP):7420
            - --namespace=$(POD_NAMESPACE)
            - --tls-cert=/etc/argosy/tls/tls.crt
            - --tls-key=/etc/argosy/tls/tls.key
            - --tls-ca=/etc/argosy/tls/ca.crt
            - --log-level=info
            - --log-format=json
            - --api-listen=127.0.0.1:7422
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TOKIO_WORKER_THREADS
              value: "4"
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: http, containerPort: 7421}
            - containerPort: 7422
              name: api
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/argosy/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
        - name: tls
          secret:
            secretName: "argosy-tls"
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: repo-server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: repo-server
        app.kubernetes.io/name: argosy
    spec:
      serviceAccountName: argosy-repo-server
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: repo-server
      containers:
        - name: repo-server
          image: "argosy:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - repo-server
            - --listen=0.0.0.0:7410
            - --http-listen=0.0.0.0:7411
            - --tls-cert=/etc/argosy/tls/tls.crt
            - --tls-key=/etc/argosy/tls/tls.key
            - --tls-ca=/etc/argosy/tls/ca.crt
            - --log-level=info
            - --log-format=json
            - --data-dir=/var/lib/argosy
            - --parallelism=4
            - --cache-mib=128
            - --disk-mib=10240
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TOKIO_WORKER_THREADS
              value: "4"
            - name: ARGOSY_CACHE_KEY
              valueFrom:
                secretKeyRef:
                  key: cacheKey
                  name: argosy-cache
          ports:
            - {name: grpc, containerPort: 7410}
            - {name: http, containerPort: 7411}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/argosy/tls, readOnly: true}
            - mountPath: /var/lib/argosy
              name: data
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
        - name: tls
          secret:
            secretName: "argosy-tls"
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - emptyDir:
            sizeLimit: 16384Mi
          name: data
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: argosy-controller}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: controller
        target: {type: Utilization, averageUtilization: 100}
  behavior:
    scaleDown:
      policies:
      - periodSeconds: 600
        type: Pods
        value: 1
      stabilizationWindowSeconds: 3600
    scaleUp:
      policies:
      - periodSeconds: 120
        type: Pods
        value: 1
      stabilizationWindowSeconds: 300
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: argosy-repo-server
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: repo-server
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: argosy-repo-server}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: repo-server
        target: {type: Utilization, averageUtilization: 100}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 1800
    scaleUp:
      stabilizationWindowSeconds: 120
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: argosy-controller
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: controller
spec:
  serviceName: argosy-controller
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: argosy
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: argosy
    spec:
      serviceAccountName: argosy-controller
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: argosy
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "argosy:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --listen=0.0.0.0:7430
            - --http-listen=0.0.0.0:7431
            - --advertise=$(POD_IP):7430
            - --namespace=$(POD_NAMESPACE)
            - --tls-cert=/etc/argosy/tls/tls.crt
            - --tls-key=/etc/argosy/tls/tls.key
            - --tls-ca=/etc/argosy/tls/ca.crt
            - --log-level=info
            - --log-format=json
            - --shard-id=$(POD_NAME)
            - --repo-server=argosy-repo-server:7410
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TOKIO_WORKER_THREADS
              value: "4"
          ports:
            - {name: grpc, containerPort: 7430}
            - {name: http, containerPort: 7431}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/argosy/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
        - name: tls
          secret:
            secretName: "argosy-tls"
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: argosy-init-secrets
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    app.kubernetes.io/component: init-secrets
  annotations:
    argocd.argoproj.io/hook: Sync
spec:
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/component: init-secrets
        app.kubernetes.io/name: argosy
    spec:
      serviceAccountName: argosy-init-secrets
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      restartPolicy: OnFailure
      containers:
        - name: init-secrets
          image: "argosy:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - init-secrets
            - --namespace=$(POD_NAMESPACE)
            - --cache-secret=argosy-cache
            - --tls-secret=argosy-tls
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
