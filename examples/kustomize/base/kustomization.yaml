resources: [shop.yaml]
labels:
  - pairs: {app: shop}
    includeSelectors: true
images:
  - name: nginx
    newTag: "1.27"
