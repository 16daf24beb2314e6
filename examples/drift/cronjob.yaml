# Checks a fleet every hour. Before you apply it:
# - build the Dockerfile beside this file, with specs that have state "gcs";
# - give the service account a Google identity with the reader's roles, through Workload Identity Federation;
# - let each cluster's api_access include the address that this pod's traffic leaves from;
# - kubectl create secret generic slipway-drift --from-file=webhook-url=FILE
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway-drift
automountServiceAccountToken: false
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: slipway-drift
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # a second run would only post the same findings
      activeDeadlineSeconds: 3000
      template:
        spec:
          serviceAccountName: slipway-drift
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: drift
              image: registry.example.com/fleet:main
              imagePullPolicy: Always
              command:
                - sh
                - -c
                - |
                  worst=0
                  for spec in /clusters/*/; do
                    slipway -C "$spec" drift
                    code=$?
                    if [ "$code" != 0 ] && [ "$worst" != 1 ]; then worst=$code; fi
                  done
                  exit "$worst"
              env:
                - name: SLIPWAY_CACHE
                  value: /cache
                - name: SLIPWAY_WEBHOOK_URL
                  valueFrom:
                    secretKeyRef: { name: slipway-drift, key: webhook-url }
              resources:
                requests: { cpu: 100m, memory: 256Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: cache, mountPath: /cache }
          volumes:
            - name: cache
              emptyDir: {}
