# docs/deployment.md says how to make the .env file that holds the secrets.
name: toolwear

x-store: &store
  TOOLWEAR_DATABASE_URL: postgresql://toolwear@postgres:5432/toolwear
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
  TOOLWEAR_ARCHIVE_URL: /archive

x-confined: &confined
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-serving: &serving
  <<: *confined
  image: toolwear-serving:0.3.0
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  volumes: ["archive:/archive"]
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:3000/readyz')"]
    interval: 10s
    start_period: 60s

x-inner: &inner
  <<: *serving
  volumes: ["archive:/archive:ro"]
  networks: [inner]
  environment:
    TOOLWEAR_ARCHIVE_URL: /archive
    TOOLWEAR_SERVICE_KEY: ${TOOLWEAR_SERVICE_KEY:?Set it in deploy/.env}

x-training: &training
  <<: *confined
  image: toolwear-training:0.3.0
  pull_policy: never

services:
  gateway:
    <<: *serving
    build: {context: .., dockerfile: deploy/Dockerfile, target: serving}
    command: [toolwear, serve, --host, 0.0.0.0, --port, "3000"]
    environment:
      <<: *store
      TOOLWEAR_API_KEYS: ${TOOLWEAR_API_KEYS:?Set it in deploy/.env}
      TOOLWEAR_READ_KEYS: ${TOOLWEAR_MONITOR_KEY:?Set it in deploy/.env},${TOOLWEAR_READ_KEYS:-}
      TOOLWEAR_SERVICE_KEY: ${TOOLWEAR_SERVICE_KEY:?Set it in deploy/.env}
      TOOLWEAR_FEATURIZER_URL: http://featurizer:3000
      TOOLWEAR_FORECAST_URL: http://forecast:3000
      TOOLWEAR_CLASSIFY_URL: http://classify:3000
      TOOLWEAR_KEEP_SIGNALS_DAYS: ${TOOLWEAR_KEEP_SIGNALS_DAYS:-}
      TOOLWEAR_ADMIN_KEYS: ${TOOLWEAR_ADMIN_KEYS:-}
      TOOLWEAR_NOTIFY_URLS: ${TOOLWEAR_NOTIFY_URLS:-}
      TOOLWEAR_PUBLIC_URL: ${TOOLWEAR_PUBLIC_URL:-http://127.0.0.1:3000}
      TOOLWEAR_WEBHOOK_URL: ${TOOLWEAR_WEBHOOK_URL:-}
      TOOLWEAR_WEBHOOK_SECRET: ${TOOLWEAR_WEBHOOK_SECRET:-}
    ports: ["${TOOLWEAR_LISTEN:-127.0.0.1}:3000:3000"]
    networks: [default, inner, store]
    depends_on:
      migrate: {condition: service_completed_successfully}
      featurizer: {condition: service_healthy}
      forecast: {condition: service_healthy}
      classify: {condition: service_healthy}

  featurizer:
    <<: *inner
    command: [toolwear, serve, --service, featurizer, --host, 0.0.0.0, --port, "3000"]
  forecast:
    <<: *inner
    command: [toolwear, serve, --service, forecast, --host, 0.0.0.0, --port, "3000"]
  classify:
    <<: *inner
    command: [toolwear, serve, --service, classify, --host, 0.0.0.0, --port, "3000"]

  # It starts once deploy/.env has COMPOSE_PROFILES=collector, and reads deploy/collector/machines.yaml.
  collector:
    <<: *serving
    profiles: [collector]
    image: toolwear-collector:0.3.0
    build: {context: .., dockerfile: deploy/Dockerfile, target: collector}
    command:
      [toolwear, collect, /config/machines.yaml, --url, "http://gateway:3000", --state, /state,
       --metrics-host, 0.0.0.0, --metrics-port, "3002"]
    environment:
      TOOLWEAR_API_KEYS: ${TOOLWEAR_API_KEYS:?Set it in deploy/.env}
    volumes: ["./collector:/config:ro", "collector:/state"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:3002/metrics')"]
      interval: 10s

  migrate:
    <<: *serving
    restart: "no"
    healthcheck: {disable: true}
    command: [toolwear, serve, --migrate-only]
    environment: *store
    networks: [store]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17.5-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolwear
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [store]
    healthcheck:
      # While it sets itself up, the image runs a server that listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolwear]
      interval: 5s
      start_period: 60s

  prefect:
    <<: *training
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200", --analytics-off]
    environment:
      PREFECT_HOME: /prefect
      PREFECT_UI_API_URL: /api
      PREFECT_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?Set it in deploy/.env}
      DO_NOT_TRACK: "1"
    volumes: ["prefect:/prefect"]
    ports: ["127.0.0.1:4200:4200"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      start_period: 120s

  retrain:
    <<: *training
    build: {context: .., dockerfile: deploy/Dockerfile, target: training}
    # DVC would take the lock of a killed container for a live one, since the new container has the same process ids.
    command: [sh, -c, "test -f params.yaml || toolwear init . && rm -f .dvc/tmp/rwlock && exec toolwear retrain --watch --url http://gateway:3000"]
    working_dir: /workspace
    environment:
      <<: *store
      TOOLWEAR_READ_KEYS: ${TOOLWEAR_MONITOR_KEY:?Set it in deploy/.env}
      # The default schedule is weekly. With this, the gateway reports a worker that has died.
      TOOLWEAR_SCHEDULED_EVERY_H: "168"
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?Set it in deploy/.env}
    volumes: ["workspace:/workspace", "archive:/archive"]
    networks: [default, store]
    depends_on:
      migrate: {condition: service_completed_successfully}
      prefect: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_key]
    # Prometheus reads the secret. Compose makes a container anew for a changed variable, but not for a changed secret.
    environment:
      TOOLWEAR_MONITOR_KEY: ${TOOLWEAR_MONITOR_KEY:?Set it in deploy/.env}
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it in deploy/.env}
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3001:3000"]

networks:
  inner: {internal: true}
  store: {internal: true}

volumes:
  {archive: {}, postgres: {}, workspace: {}, collector: {}, prefect: {}, prometheus: {}, alertmanager: {}, grafana: {}}

secrets:
  metrics_key: {environment: TOOLWEAR_MONITOR_KEY}
