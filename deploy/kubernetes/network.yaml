# Nothing may call any pod but what another policy allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec: {podSelector: {}, policyTypes: [Ingress]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway}
spec:
  podSelector: {matchLabels: {tier: gateway}}
  ingress:
    - ports: [{port: 3000}]
      from:
        - podSelector: {matchLabels: {app: retrain}}
        - podSelector: {matchLabels: {app: collector}}
        - namespaceSelector: {matchLabels: {toolwear-client: "true"}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: inner}
spec:
  podSelector: {matchLabels: {tier: inner}}
  ingress:
    - ports: [{port: 3000}]
      from: [{podSelector: {matchLabels: {tier: gateway}}}]
