# For the gateway and the three inner services.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: toolwear
          image: toolwear-serving
          ports: [{name: http, containerPort: 3000}]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 10}
          # A pod that has once reached its parts stays in service. They are shared, so when one is down /readyz would
          # take every gateway away, and with them the page, the lists and the 503s that tell callers to retry.
          readinessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 10}
          # A pod that is ending still gets calls until every node has heard of it.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
