# Every replica reads the same database and reports the same state, so state is combined by `max` and counters by `sum`.
groups:
  - name: toolwear-shop-floor
    rules:
      - alert: ToolCuttingPastLimit
        expr: max by (process, machine) (toolwear_tools_cutting_past_limit) > 0
        labels: {severity: critical, audience: shop-floor}
        annotations:
          summary: "A tool of {{ $labels.process }} is past its wear limit or its life, and still cutting."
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
      # It needs no microscope, so it also watches a fixed life and a model of lives.
      - alert: EdgesFailUnwarned
        expr: |
          max by (process) (toolwear_edges_ended_unwarned) >= 3
            and max by (process) (toolwear_edges_ended_unwarned / toolwear_edges_ended) > 0.2
        for: 15m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "Within a day, {{ $value }} edges of {{ $labels.process }} came out worn or broken after `continue`."
          runbook: docs/runbooks.md#edgesfailunwarned

  - name: toolwear-service
    rules:
      # Each call is judged alone, so that screens that read don't hide passes that fail. Five minutes may hold no call
      # at all, so where they are few, two failures in half an hour count too.
      - alert: RequestsFailing
        expr: |
          max(
            sum by (method, route) (increase(toolwear_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
              / sum by (method, route) (increase(toolwear_requests_total{route=~"/v1/.*"}[5m])) > 0.05
            or
            (sum by (method, route) (increase(toolwear_requests_total{route=~"/v1/.*", status=~"5.."}[30m])) > 1.5)
              / (sum by (method, route) (increase(toolwear_requests_total{route=~"/v1/.*"}[30m])) < 40)
          )
        for: 5m
        labels: {severity: critical, audience: engineering}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail."
          runbook: docs/runbooks.md#requestsfailing
      - alert: AnswersSlow
        expr: |
          histogram_quantile(0.95,
            sum by (le) (rate(toolwear_request_seconds_bucket{method="POST", route="/v1/passes"}[5m]))) > 1
          or
          (sum(increase(toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="+Inf"}[30m])) < 40)
            - sum(increase(toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="1.0"}[30m])) > 1.5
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
      # The same hour a week ago tells a broken link from a night or a weekend. A removed process has no model.
      - alert: PassesStopped
        expr: |
          sum by (process) (increase(toolwear_passes_total[1h] offset 1w)) > 10
            and on (process) toolwear_model_info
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
          summary: "Drift and sensors have not been checked for more than 10 minutes."
          runbook: docs/runbooks.md#monitorstale
      - alert: WebhookBacklog
        expr: max(toolwear_webhook_oldest_waiting_seconds) > 300
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "Advice has waited {{ $value | humanizeDuration }} for the webhook's receiver."
          runbook: docs/runbooks.md#webhookbacklog
      - alert: JobFailed
        expr: max by (kind, status) (toolwear_job_status{status=~"failed|stopped|overdue"}) == 1
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "The {{ $labels.kind }} needs attention: {{ $labels.status }}."
          runbook: docs/runbooks.md#jobfailed

  - name: toolwear-collector
    rules:
      - alert: MachineSilent
        expr: max by (machine) (toolwear_machine_silent or toolwear_machine_status{status="silent"}) == 1
        for: 1m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "Nothing is heard from {{ $labels.machine }}, so its passes are not counted."
          runbook: docs/runbooks.md#machinesilent
      - alert: MachineNotCounting
        expr: max by (machine) (toolwear_machine_status{status="not_counting"}) == 1
        for: 1m
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "{{ $labels.machine }} is heard, but its passes are not counted."
          runbook: docs/runbooks.md#machinenotcounting
      - alert: CollectorBacklog
        expr: max by (machine) (toolwear_collector_oldest_queued_seconds) > 300
        labels: {severity: warning, audience: engineering}
        annotations:
          summary: "A pass of {{ $labels.machine }} has waited {{ $value | humanizeDuration }} for the server."
          runbook: docs/runbooks.md#collectorbacklog
      # A plant may have no collector, and a container that has stopped is no target at all.
      - alert: CollectorDown
        expr: max(max_over_time(up{job="collector"}[1w])) == 1 unless max(up{job="collector"}) == 1
        for: 2m
        labels: {severity: critical, audience: engineering}
        annotations:
          summary: "The collector doesn't answer, so no machine's passes are counted."
          runbook: docs/runbooks.md#collectordown
