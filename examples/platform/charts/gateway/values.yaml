image: nginx:1.28
replicas: 2
# The name on the certificate, and where requests go.
host: ""
upstream: ""
# What /status shows.
status: {}
