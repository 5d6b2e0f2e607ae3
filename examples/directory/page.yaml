apiVersion: v1
kind: ConfigMap
metadata:
  name: page
data:
  index.html: <h1>Deployed by Argosy</h1>
