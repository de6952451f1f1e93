global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: [alertmanager:9093]}]

scrape_configs:
  - job_name: toolwear
    authorization: {credentials_file: /run/secrets/metrics_key}
    # Each replica counts its own traffic, so each is a target.
    dns_sd_configs: [{names: [gateway], type: A, port: 3000}]
  - job_name: collector
    # Where no collector runs, the name gives no target.
    dns_sd_configs: [{names: [collector], type: A, port: 3002}]
