apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: website
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/examples.git
    targetRevision: HEAD
    path: directory
  destination:
    name: staging
    namespace: website
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
