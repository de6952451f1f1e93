route:
  receiver: engineering
  group_by: [alertname, process]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [audience = shop-floor]
      receiver: shop-floor
      group_by: [alertname, process, machine]
      group_wait: 0s
      repeat_interval: 30m

inhibit_rules:
  - source_matchers: [alertname = ServiceSilent]
    target_matchers: ['alertname =~ "PassesStopped|CollectorBacklog"']

# Until a receiver is given an address, its alerts show on Alertmanager's own page and go nowhere else. For example:
#   webhook_configs: [{url: "http://andon.plant.example/alerts"}]
receivers:
  - name: shop-floor
  - name: engineering
