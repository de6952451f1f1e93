apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  # A job can't be changed. Once it is gone, the next `kubectl apply` runs it with the new image.
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: toolwear
          image: toolwear-serving
          command: [toolwear, serve, --migrate-only]
          envFrom: [{secretRef: {name: database}}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
