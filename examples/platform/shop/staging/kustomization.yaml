resources: [../base]
configMapGenerator:
  - name: pages
    namespace: shop
    behavior: merge
    literals: [index.html=This is staging]
