apiVersion: v1
kind: Namespace
metadata:
  name: toolwear
  labels: {pod-security.kubernetes.io/enforce: restricted}
