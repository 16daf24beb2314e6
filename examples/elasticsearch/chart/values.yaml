diskSize: 30Gi
memory: 2Gi
