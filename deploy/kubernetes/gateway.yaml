apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, labels: {tier: gateway}}
spec:
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway, tier: gateway}}
    spec:
      containers:
        - name: toolwear
          command: [toolwear, serve, --host, 0.0.0.0, --port, "3000"]
          envFrom: [{secretRef: {name: database}}, {secretRef: {name: archive}}, {secretRef: {name: keys}}]
          env:
            - {name: TOOLWEAR_FEATURIZER_URL, value: "http://featurizer:3000"}
            - {name: TOOLWEAR_FORECAST_URL, value: "http://forecast:3000"}
            - {name: TOOLWEAR_CLASSIFY_URL, value: "http://classify:3000"}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec: {selector: {app: gateway}, ports: [{name: http, port: 3000}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec: {minAvailable: 1, selector: {matchLabels: {app: gateway}}}
