# promtool test rules deploy/prometheus/*.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: two replicas that see one worn tool raise one alert, which ends with the tool change
    interval: 1m
    input_series:
      - {series: 'toolwear_tools_cutting_past_limit{process="p", machine="m", instance="a"}', values: _ _ 1 1 stale}
      - {series: 'toolwear_tools_cutting_past_limit{process="p", machine="m", instance="b"}', values: _ _ 1 1 stale}
    alert_rule_test:
      - {alertname: ToolCuttingPastLimit, eval_time: 1m}
      - alertname: ToolCuttingPastLimit
        eval_time: 2m
        exp_alerts:
          - exp_labels: {process: p, machine: m, severity: critical, audience: shop-floor}
            exp_annotations:
              summary: A tool of p is past its wear limit or its life, and still cutting.
              runbook: docs/runbooks.md#toolcuttingpastlimit
      - {alertname: ToolCuttingPastLimit, eval_time: 4m}

  - name: a dead sensor is named
    interval: 1m
    input_series:
      - {series: 'toolwear_failed_signal_ratio{process="p", machine="m", channel="sound"}', values: 0.75x5}
    alert_rule_test:
      - {alertname: SensorDead, eval_time: 1m}
      - alertname: SensorDead
        eval_time: 3m
        exp_alerts:
          - exp_labels: {process: p, machine: m, channel: sound, severity: warning, audience: shop-floor}
            exp_annotations:
              summary: sound of p is bad in 75% of recent passes.
              runbook: docs/runbooks.md#sensordead

  - name: drift that lasts raises an alert, and a blip does not
    interval: 1m
    input_series:
      - {series: 'toolwear_drifting_channels{process="p", machine="lasting"}', values: 2x20}
      - {series: 'toolwear_drifting_channels{process="p", machine="blip"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: InputDrift, eval_time: 5m}
      - alertname: InputDrift
        eval_time: 16m
        exp_alerts:
          - exp_labels: {process: p, machine: lasting, severity: warning, audience: engineering}
            exp_annotations:
              summary: "Channels of p that have moved away from the training data: 2."
              runbook: docs/runbooks.md#inputdrift

  - name: each process's error is held against its own threshold
    interval: 1m
    input_series:
      - {series: 'toolwear_wear_error_um{process="fine"}', values: 60x20}
      - {series: 'toolwear_wear_error_threshold_um{process="fine"}', values: 90x20}
      - {series: 'toolwear_wear_error_um{process="off"}', values: 50x20}
      - {series: 'toolwear_wear_error_threshold_um{process="off"}', values: 30x20}
    alert_rule_test:
      - alertname: WearErrorRising
        eval_time: 16m
        exp_alerts:
          - exp_labels: {process: "off", severity: warning, audience: engineering}
            exp_annotations:
              summary: Wear estimates of off miss the measurements by 50 µm.
              runbook: docs/runbooks.md#wearerrorrising

  - name: the server's failures count, and a caller's mistakes and the probes do not
    interval: 1m
    input_series:
      - {series: 'toolwear_requests_total{route="/v1/passes", status="201"}', values: 0+60x30}
      - {series: 'toolwear_requests_total{route="/v1/passes", status="422"}', values: 0+20x30}
      - {series: 'toolwear_requests_total{route="/v1/passes", status="503"}', values: 0x14 20+20x15}
      - {series: 'toolwear_requests_total{route="/livez", status="200"}', values: 0+1000x30}
    alert_rule_test:
      - {alertname: RequestsFailing, eval_time: 14m}
      - alertname: RequestsFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical, audience: engineering}
            exp_annotations: {summary: 20% of calls fail., runbook: docs/runbooks.md#requestsfailing}

  - name: a pass every seven minutes fails twice among many reads, where once raises nothing
    interval: 1m
    input_series:
      - {series: 'toolwear_requests_total{method="GET", route="/v1/tools", status="200"}', values: 0+12x90}
      - {series: 'toolwear_requests_total{method="POST", route="/v1/passes", status="201"}', values: 5x90}
      - {series: 'toolwear_requests_total{method="POST", route="/v1/passes", status="503"}', values: 0x4 1x39 2x6 3x6 4x6}
    alert_rule_test:
      - {alertname: RequestsFailing, eval_time: 20m}
      - alertname: RequestsFailing
        eval_time: 58m
        exp_alerts:
          - exp_labels: {severity: critical, audience: engineering}
            exp_annotations: {summary: 100% of calls fail., runbook: docs/runbooks.md#requestsfailing}

  - name: a pass every seven minutes is slow twice, where once raises nothing
    interval: 1m
    input_series:
      - {series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="1.0"}', values: 0x90}
      - series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="5.0"}'
        values: &slow 0x4 1x39 2x6 3x6 4x6 5x6
      - {series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="+Inf"}', values: *slow}
    alert_rule_test:
      - {alertname: AnswersSlow, eval_time: 20m}
      - alertname: AnswersSlow
        eval_time: 64m
        exp_alerts:
          - exp_labels: {severity: warning, audience: engineering}
            exp_annotations:
              summary: One pass in twenty waits more than a second for its answer.
              runbook: docs/runbooks.md#answersslow

  - name: answers turn slow
    interval: 1m
    input_series:
      - {series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="1.0"}', values: 0+10x14 140x20}
      - {series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="5.0"}', values: 0+10x35}
      - {series: 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes", le="+Inf"}', values: 0+10x35}
    alert_rule_test:
      - {alertname: AnswersSlow, eval_time: 14m}
      - alertname: AnswersSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, audience: engineering}
            exp_annotations:
              summary: One pass in twenty waits more than a second for its answer.
              runbook: docs/runbooks.md#answersslow

  - name: the service is silent once its last replica is
    interval: 1m
    input_series:
      - {series: 'up{job="toolwear", instance="a"}', values: 1 0x20}
      - {series: 'up{job="toolwear", instance="b"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ServiceSilent, eval_time: 9m}
      - alertname: ServiceSilent
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, audience: engineering}
            exp_annotations:
              summary: No gateway answers. The fixed tool life applies.
              runbook: docs/runbooks.md#servicesilent

  - name: one replica's monitor stops
    interval: 1m
    input_series:
      - {series: 'toolwear_drift_check_timestamp_seconds{instance="a"}', values: 0+60x30}
      - {series: 'toolwear_drift_check_timestamp_seconds{instance="b"}', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: MonitorStale, eval_time: 20m}
      - alertname: MonitorStale
        eval_time: 24m
        exp_alerts:
          - exp_labels: {severity: warning, audience: engineering}
            exp_annotations:
              summary: Drift and sensors have not been checked for more than 10 minutes.
              runbook: docs/runbooks.md#monitorstale

  - name: edges that fail unwarned count if they are several, and more than one in five
    interval: 1m
    input_series:
      - {series: 'toolwear_edges_ended{process="failing"}', values: 10x20}
      - {series: 'toolwear_edges_ended_unwarned{process="failing"}', values: 3x20}
      - {series: 'toolwear_edges_ended{process="busy"}', values: 100x20}
      - {series: 'toolwear_edges_ended_unwarned{process="busy"}', values: 5x20}
      - {series: 'toolwear_edges_ended{process="unlucky"}', values: 2x20}
      - {series: 'toolwear_edges_ended_unwarned{process="unlucky"}', values: 2x20}
    alert_rule_test:
      - alertname: EdgesFailUnwarned
        eval_time: 16m
        exp_alerts:
          - exp_labels: {process: failing, severity: warning, audience: engineering}
            exp_annotations:
              summary: Within a day, 3 edges of failing came out worn or broken after `continue`.
              runbook: docs/runbooks.md#edgesfailunwarned

  - name: a retraining fails while backups go on
    interval: 1m
    input_series:
      - {series: 'toolwear_job_status{kind="retraining", status="failed"}', values: 0 0 1}
      - {series: 'toolwear_job_status{kind="backup", status="running"}', values: 1 1 1}
    alert_rule_test:
      - {alertname: JobFailed, eval_time: 1m}
      - alertname: JobFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {kind: retraining, status: failed, severity: warning, audience: engineering}
            exp_annotations:
              summary: "The retraining needs attention: failed."
              runbook: docs/runbooks.md#jobfailed

  - name: messages and passes wait
    interval: 1m
    input_series:
      - {series: toolwear_webhook_oldest_waiting_seconds, values: 0+60x10}
      - {series: 'toolwear_collector_oldest_queued_seconds{machine="m"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: WebhookBacklog, eval_time: 4m}
      - {alertname: CollectorBacklog, eval_time: 4m}
      - alertname: WebhookBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, audience: engineering}
            exp_annotations:
              summary: Advice has waited 6m 0s for the webhook's receiver.
              runbook: docs/runbooks.md#webhookbacklog
      - alertname: CollectorBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {machine: m, severity: warning, audience: engineering}
            exp_annotations:
              summary: A pass of m has waited 6m 0s for the server.
              runbook: docs/runbooks.md#collectorbacklog

  - name: one machine falls silent
    interval: 1m
    input_series:
      - {series: 'toolwear_machine_silent{machine="quiet"}', values: 0 1x5}
      - {series: 'toolwear_machine_silent{machine="cutting"}', values: 0x6}
    alert_rule_test:
      - alertname: MachineSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {machine: quiet, severity: warning, audience: engineering}
            exp_annotations:
              summary: Nothing is heard from quiet, so its passes are not counted.
              runbook: docs/runbooks.md#machinesilent

  - name: the server knows of a machine's trouble where no collector is scraped
    interval: 1m
    input_series:
      - {series: 'toolwear_machine_status{machine="off", status="silent"}', values: 1x5}
      - {series: 'toolwear_machine_status{machine="mute", status="not_counting"}', values: 1x5}
      - {series: 'toolwear_machine_status{machine="well", status="ok"}', values: 1x5}
    alert_rule_test:
      - alertname: MachineSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {machine: "off", severity: warning, audience: engineering}
            exp_annotations:
              summary: Nothing is heard from off, so its passes are not counted.
              runbook: docs/runbooks.md#machinesilent
      - alertname: MachineNotCounting
        eval_time: 3m
        exp_alerts:
          - exp_labels: {machine: mute, severity: warning, audience: engineering}
            exp_annotations:
              summary: mute is heard, but its passes are not counted.
              runbook: docs/runbooks.md#machinenotcounting

  - name: a collector is missed only once there has been one
    interval: 1m
    input_series:
      - {series: 'up{job="collector", instance="a"}', values: _x10 1x5 stale}
    alert_rule_test:
      - {alertname: CollectorDown, eval_time: 9m}
      - {alertname: CollectorDown, eval_time: 14m}
      - alertname: CollectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, audience: engineering}
            exp_annotations:
              summary: The collector doesn't answer, so no machine's passes are counted.
              runbook: docs/runbooks.md#collectordown
