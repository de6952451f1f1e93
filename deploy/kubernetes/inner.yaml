# These hold no state. They read models from the archive, and never reach the database.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: featurizer, labels: {tier: inner}}
spec:
  selector: {matchLabels: {app: featurizer}}
  template:
    metadata: {labels: {app: featurizer, tier: inner}}
    spec:
      containers:
        - name: toolwear
          command: [toolwear, serve, --service, featurizer, --host, 0.0.0.0, --port, "3000"]
          envFrom: [{secretRef: {name: archive}}]
          env: [{name: TOOLWEAR_SERVICE_KEY, valueFrom: {secretKeyRef: {name: keys, key: TOOLWEAR_SERVICE_KEY}}}]
---
apiVersion: v1
kind: Service
metadata: {name: featurizer}
spec: {selector: {app: featurizer}, ports: [{name: http, port: 3000}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: featurizer}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: featurizer}
  minReplicas: 2
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: forecast, labels: {tier: inner}}
spec:
  selector: {matchLabels: {app: forecast}}
  template:
    metadata: {labels: {app: forecast, tier: inner}}
    spec:
      containers:
        - name: toolwear
          command: [toolwear, serve, --service, forecast, --host, 0.0.0.0, --port, "3000"]
          envFrom: [{secretRef: {name: archive}}]
          env: [{name: TOOLWEAR_SERVICE_KEY, valueFrom: {secretKeyRef: {name: keys, key: TOOLWEAR_SERVICE_KEY}}}]
---
apiVersion: v1
kind: Service
metadata: {name: forecast}
spec: {selector: {app: forecast}, ports: [{name: http, port: 3000}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: forecast}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: forecast}
  minReplicas: 2
  maxReplicas: 4
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: classify, labels: {tier: inner}}
spec:
  selector: {matchLabels: {app: classify}}
  template:
    metadata: {labels: {app: classify, tier: inner}}
    spec:
      containers:
        - name: toolwear
          command: [toolwear, serve, --service, classify, --host, 0.0.0.0, --port, "3000"]
          envFrom: [{secretRef: {name: archive}}]
          env: [{name: TOOLWEAR_SERVICE_KEY, valueFrom: {secretKeyRef: {name: keys, key: TOOLWEAR_SERVICE_KEY}}}]
---
apiVersion: v1
kind: Service
metadata: {name: classify}
spec: {selector: {app: classify}, ports: [{name: http, port: 3000}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: classify}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: classify}
  minReplicas: 2
  maxReplicas: 4
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
