namespace: shop
resources: [web.yaml]
configMapGenerator:
  - name: pages
    literals: [index.html=Welcome]
