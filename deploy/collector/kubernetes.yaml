apiVersion: apps/v1
kind: Deployment
metadata: {name: collector}
spec:
  # There is one queue, and one writer of it.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: collector}}
  template:
    metadata: {labels: {app: collector}}
    spec:
      containers:
        - name: toolwear
          image: toolwear-collector
          command:
            [toolwear, collect, /config/machines.yaml, --url, "http://gateway:3000", --state, /state,
             --metrics-host, 0.0.0.0, --metrics-port, "3002"]
          env: [{name: TOOLWEAR_API_KEYS, valueFrom: {secretKeyRef: {name: keys, key: TOOLWEAR_API_KEYS}}}]
          ports: [{name: metrics, containerPort: 3002}]
          livenessProbe: {httpGet: {path: /metrics, port: metrics}, initialDelaySeconds: 30, timeoutSeconds: 10}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts: [{name: config, mountPath: /config, readOnly: true}, {name: state, mountPath: /state}]
      volumes:
        - {name: config, secret: {secretName: machines}}
        - {name: state, persistentVolumeClaim: {claimName: collector}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: collector}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: collector}
spec:
  podSelector: {matchLabels: {app: collector}}
  ingress:
    - ports: [{port: 3002}]
      from: [{namespaceSelector: {matchLabels: {toolwear-client: "true"}}}]
