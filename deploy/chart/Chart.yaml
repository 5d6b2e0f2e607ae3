apiVersion: v2
name: argosy
description: A sharded GitOps controller fleet that replaces Argo CD's controllers in place
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
