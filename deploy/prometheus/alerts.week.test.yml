# A case that spans a week, and so is evaluated less often than those of alerts.test.yml.
rule_files: [alerts.yml]
evaluation_interval: 15m
tests:
  - name: passes stop at an hour that was busy a week ago
    interval: 5m
    input_series:
      - {series: 'toolwear_passes_total{process="stopped"}', values: 0+5x2039 10195x40}
      - {series: 'toolwear_passes_total{process="running"}', values: 0+5x2080}
      - {series: 'toolwear_passes_total{process="idle"}', values: 7x2080}
      - {series: 'toolwear_passes_total{process="removed"}', values: 0+5x2039 10195x40}
      - {series: 'toolwear_model_info{process="stopped"}', values: 1x2080}
      - {series: 'toolwear_model_info{process="running"}', values: 1x2080}
      - {series: 'toolwear_model_info{process="idle"}', values: 1x2080}
    alert_rule_test:
      - alertname: PassesStopped
        eval_time: 172h
        exp_alerts:
          - exp_labels: {process: stopped, severity: warning, audience: engineering}
            exp_annotations:
              summary: No pass of stopped has arrived for an hour.
              runbook: docs/runbooks.md#passesstopped
