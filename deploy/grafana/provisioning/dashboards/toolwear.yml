apiVersion: 1
providers:
  - {name: toolwear, folder: toolwear, type: file, options: {path: /etc/grafana/dashboards}}
