apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-staging
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/examples.git
    targetRevision: HEAD
    path: kustomize/overlays/staging
  destination:
    name: staging
    namespace: shop
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
