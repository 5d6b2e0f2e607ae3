apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-production
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/examples.git
    targetRevision: HEAD
    path: kustomize/overlays/production
  destination:
    name: production
    namespace: shop
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
