apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cache
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/examples.git
    targetRevision: HEAD
    path: helm
    helm:
      valueFiles: [values-production.yaml]
  destination:
    name: production
    namespace: cache
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
