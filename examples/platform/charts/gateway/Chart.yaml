apiVersion: v2
name: gateway
description: Ends TLS in front of one Service
version: 1.0.0
