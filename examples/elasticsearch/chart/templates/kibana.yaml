apiVersion: apps/v1
kind: Deployment
metadata:
  name: kibana
spec:
  selector:
    matchLabels: {app: kibana}
  template:
    metadata:
      labels: {app: kibana}
    spec:
      # Kibana may not be the user elastic, so its own user gets a password first.
      initContainers:
        - name: password
          image: kibana:{{ .Chart.AppVersion }}
          command: [sh, -c]
          args:
            - |
              until curl -fsS -u "elastic:$ELASTIC" -H 'Content-Type: application/json' \
                -d "{\"password\": \"$KIBANA\"}" http://elasticsearch:9200/_security/user/kibana_system/_password
              do sleep 5; done
          env:
            - {name: ELASTIC, valueFrom: {secretKeyRef: {name: elasticsearch, key: password}}}
            - {name: KIBANA, valueFrom: {secretKeyRef: {name: elasticsearch, key: kibana}}}
      containers:
        - name: kibana
          image: kibana:{{ .Chart.AppVersion }}
          env:
            - {name: ELASTICSEARCH_HOSTS, value: "http://elasticsearch:9200"}
            - {name: ELASTICSEARCH_USERNAME, value: kibana_system}
            - {name: ELASTICSEARCH_PASSWORD, valueFrom: {secretKeyRef: {name: elasticsearch, key: kibana}}}
          readinessProbe: {tcpSocket: {port: 5601}}
---
apiVersion: v1
kind: Service
metadata:
  name: kibana
spec:
  selector: {app: kibana}
  ports: [{port: 5601}]
