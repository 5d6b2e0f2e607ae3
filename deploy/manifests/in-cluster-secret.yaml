# Made from deploy/chart by scripts/render-manifests.
---
apiVersion: v1
kind: Secret
metadata:
  name: argosy-in-cluster
  namespace: "argocd"
  labels:
    app.kubernetes.io/name: argosy
    argocd.argoproj.io/secret-type: cluster
stringData:
  name: in-cluster
  server: https://kubernetes.default.svc
  namespaces: "argocd"
