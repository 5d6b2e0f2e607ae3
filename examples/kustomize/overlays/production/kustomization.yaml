resources: [../../base]
configMapGenerator:
  - name: settings
    literals: [ENVIRONMENT=production]
replicas:
  - {name: shop, count: 3}
