apiVersion: v2
name: logs
description: One node of Elasticsearch, and Kibana
version: 1.0.0
appVersion: 8.17.0
