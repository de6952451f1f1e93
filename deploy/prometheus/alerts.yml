# Every replica reads the same database and reports the same state, so state is combined by `max` and counters by `sum`.
groups:
  - name: toolwear-shop-floor
    rules:
      - alert: ToolCuttingPastLimit
        expr: max by (process, machine) (toolwear_tools_cutting_past_limit) > 0
        labels: {severity: critical, audience: shop-floor}
        annotations:
          summary: "A tool of {{ $labels.process }} is past its wear limit and still cutting."
          runbook: docs/runbooks.md#toolcuttingpastlimit
      - alert: SensorDead
        expr: max by (process, machine, channel) (toolwear_failed_signal_ratio) > 0
        for: 2m
        labels: {severity: warning, audience: shop-floor}
        annotations:
          summary: "{{ $labels.channel }} of {{ $labels.process }} is bad in {{ $value | humanizePercentage }} of recent passes."
          runbook: docs/runbooks.md#sensordead

  - name: toolwear-model
    rules:
      - alert: InputDrift
        expr: max by (process, machine) (toolwear_drifting_channels) > 0
        for: 15m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "Channels of {{ $labels.process }} that have moved away from the training data: {{ $value }}."
          runbook: docs/runbooks.md#inputdrift
      - alert: WearErrorRising
        expr: max by (process) (toolwear_wear_error_um > toolwear_wear_error_threshold_um)
        for: 15m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: 'Wear estimates of {{ $labels.process }} miss the measurements by {{ $value | printf "%.0f" }} µm.'
          runbook: docs/runbooks.md#wearerrorrising

  - name: toolwear-service
    rules:
      - alert: RequestsFailing
        expr: |
          sum(rate(toolwear_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum(rate(toolwear_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical, audience: engineering}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail."
          runbook: docs/runbooks.md#requestsfailing
      - alert: AnswersSlow
        expr: |
          histogram_quantile(0.95,
            sum by (le) (rate(toolwear_request_seconds_bucket{method="POST", route="/v1/passes"}[5m]))) > 1
        for: 10m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "One pass in twenty waits more than a second for its answer."
          runbook: docs/runbooks.md#answersslow
      - alert: ServiceSilent
        expr: absent(up{job="toolwear"} == 1)
        for: 2m
        labels: {severity: critical, audience: engineering}
        annotations:
          summary: "No gateway answers. The fixed tool life applies."
          runbook: docs/runbooks.md#servicesilent
      # The same hour a week ago tells a broken link from a night or a weekend.
      - alert: PassesStopped
        expr: |
          sum by (process) (increase(toolwear_passes_total[1h] offset 1w)) > 10
            unless sum by (process) (increase(toolwear_passes_total[1h])) > 0
        for: 15m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "No pass of {{ $labels.process }} has arrived for an hour."
          runbook: docs/runbooks.md#passesstopped
      - alert: MonitorStale
        expr: time() - min(toolwear_drift_check_timestamp_seconds) > 600
        for: 2m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "Drift, sensors and tools have not been checked for more than 10 minutes."
          runbook: docs/runbooks.md#monitorstale
