apiVersion: apps/v1
kind: Deployment
metadata: {name: retrain}
spec:
  # There is one workspace, and one writer of it.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: retrain}}
  template:
    metadata:
      labels: {app: retrain}
      annotations: {kubectl.kubernetes.io/default-container: toolwear}
    spec:
      # Prefect's server is a sidecar on the pod's loopback, so nothing else in the cluster can start a flow.
      initContainers:
        - name: prefect
          image: toolwear-training
          restartPolicy: Always
          command: [prefect, server, start, --host, 127.0.0.1, --port, "4200", --analytics-off]
          env:
            - {name: PREFECT_HOME, value: /prefect}
            - {name: PREFECT_UI_STATIC_DIRECTORY, value: /tmp/prefect-ui}
            - {name: DO_NOT_TRACK, value: "1"}
          startupProbe:
            exec: {command: [python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]}
            timeoutSeconds: 5
            failureThreshold: 30
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: state, subPath: prefect, mountPath: /prefect}, {name: tmp, mountPath: /tmp}]
      containers:
        - name: toolwear
          image: toolwear-training
          # DVC would take the lock of a killed pod for a live one, since the new pod has the same process ids.
          command:
            [sh, -c, "test -f params.yaml || toolwear init . && rm -f .dvc/tmp/rwlock && exec toolwear retrain --watch --url http://gateway:3000"]
          workingDir: /workspace
          envFrom: [{secretRef: {name: database}}, {secretRef: {name: archive}}]
          env:
            - {name: TOOLWEAR_READ_KEYS, valueFrom: {secretKeyRef: {name: keys, key: TOOLWEAR_READ_KEYS}}}
            - {name: PREFECT_API_URL, value: "http://127.0.0.1:4200/api"}
            - {name: TOOLWEAR_WORKERS, value: "2"}
            # The default schedule is weekly. With this, the gateway reports a worker that has died.
            - {name: TOOLWEAR_SCHEDULED_EVERY_H, value: "168"}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi}
          volumeMounts: [{name: state, subPath: workspace, mountPath: /workspace}]
      volumes: [{name: state, persistentVolumeClaim: {claimName: retrain}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: retrain}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
