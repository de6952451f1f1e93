# docs/deployment.md says how to make the three secrets and where to name your registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: toolwear
resources: [namespace.yaml, gateway.yaml, inner.yaml, migrate.yaml, retrain.yaml, network.yaml]
components: []  # [../collector] runs the collector too.
images:
  - {name: toolwear-serving, newName: registry.example/toolwear-serving, newTag: 0.3.0}
  - {name: toolwear-training, newName: registry.example/toolwear-training, newTag: 0.3.0}
  - {name: toolwear-collector, newName: registry.example/toolwear-collector, newTag: 0.3.0}
patches:
  - {path: confined.patch.yaml, target: {kind: Deployment|Job}}
  - {path: service.patch.yaml, target: {kind: Deployment, labelSelector: "tier in (gateway, inner)"}}
