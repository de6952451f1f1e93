# The collector on Kubernetes. To run it, name this folder under `components` in ../kubernetes/kustomization.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [kubernetes.yaml]
# A secret, since a machine's address may hold a password. A change to the file restarts the collector.
secretGenerator: [{name: machines, files: [machines.yaml]}]
