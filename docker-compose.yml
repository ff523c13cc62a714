# `docker compose up` needs nothing beforehand. Settings go in .env: see docs/reference/production.md.
name: backtrail

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-store: &store
  <<: *service
  networks: [stores]
  depends_on:
    passwords: {condition: service_completed_successfully}

x-backtrail: &backtrail
  <<: *service
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, stores]
  env_file:
    - {path: .env, required: false}
  environment:
    BACKTRAIL_PUBLIC_URL: ${BACKTRAIL_PUBLIC_URL:-http://127.0.0.1:8000}
    BACKTRAIL_LOG_FORMAT: ${BACKTRAIL_LOG_FORMAT:-json}
    BACKTRAIL_CLICKHOUSE_URL_FILE: /passwords/clickhouse-url
    BACKTRAIL_DATABASE_URL_FILE: /passwords/postgres-url
    BACKTRAIL_BROKER_URL_FILE: /passwords/redis-url
  volumes:
    # Holds the generated secret key and the watched folder, which all of these services must share.
    - data:/data
    - passwords:/passwords:ro
  depends_on:
    clickhouse: {condition: service_healthy}
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-background: &background
  <<: *backtrail
  healthcheck:
    test: [CMD-SHELL, "find /tmp/alive -mmin -1 | grep -q ."]
    interval: 10s
    start_period: 120s

services:
  web:
    <<: *backtrail
    command: [serve, --host, 0.0.0.0, --grpc-port, "4317", --processes, "${WEB_PROCESSES:-2}"]
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:8000:8000
      - ${BIND_ADDRESS:-127.0.0.1}:4317:4317
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 120s

  ingest-worker:
    <<: *background
    command: [worker, --queue, ingest, --alive-file, /tmp/alive]

  analysis-worker:
    <<: *background
    command: [worker, --queue, analysis, --alive-file, /tmp/alive]

  alerts-worker:
    <<: *background
    command: [worker, --queue, alerts, --alive-file, /tmp/alive]

  beat:
    <<: *background
    command: [beat, --alive-file, /tmp/alive]

  # Makes each store a random password at the first start, and ends.
  passwords:
    image: &postgres-image postgres:17.6-bookworm
    network_mode: none
    working_dir: /passwords
    volumes: ["passwords:/passwords"]
    entrypoint:
      - sh
      - -euc
      - |
        for store in clickhouse postgres redis; do
          [ -s $$store ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > $$store
        done
        echo "http://backtrail:$$(cat clickhouse)@clickhouse:8123/backtrail" > clickhouse-url
        echo "postgresql://backtrail:$$(cat postgres)@postgres/backtrail" > postgres-url
        echo "redis://:$$(cat redis)@redis" > redis-url
        sync .

  clickhouse:
    <<: *store
    image: clickhouse/clickhouse-server:26.12
    environment:
      CLICKHOUSE_USER: backtrail
      CLICKHOUSE_PASSWORD_FILE: /passwords/clickhouse
    configs:
      - {source: clickhouse, target: /etc/clickhouse-server/config.d/backtrail.xml}
    volumes: ["clickhouse:/var/lib/clickhouse", "passwords:/passwords:ro"]
    ulimits:
      nofile: 262144
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, wget, --quiet, --no-proxy, --output-document=-, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 120s

  postgres:
    <<: *store
    image: *postgres-image
    # The keepalives free the locks of a worker whose host has vanished.
    command: [postgres, -c, max_connections=400, -c, tcp_keepalives_idle=30, -c, tcp_keepalives_interval=5]
    environment:
      POSTGRES_USER: backtrail
      POSTGRES_PASSWORD_FILE: /passwords/postgres
    volumes: ["postgres:/var/lib/postgresql/data", "passwords:/passwords:ro"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, backtrail]
      interval: 5s
      start_period: 60s

  # Its messages only say that a job is due, so it keeps nothing on disk and may drop what piles up.
  redis:
    <<: *store
    image: redis:7.4.6-alpine
    user: redis
    command:
      - sh
      - -c
      - exec redis-server --requirepass "$$(cat /passwords/redis)" --save '' --maxmemory 64mb --maxmemory-policy allkeys-lru
    volumes: ["passwords:/passwords:ro"]
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /passwords/redis) redis-cli ping | grep -q PONG"]
      interval: 5s

configs:
  clickhouse:
    content: |
      <clickhouse>
        <timezone>UTC</timezone>
        <logger>
          <level>warning</level>
          <console>true</console>
          <log remove="1"/>
          <errorlog remove="1"/>
        </logger>
        <!-- Left on, these tables grow by gigabytes on an idle server. -->
        <aggregated_zookeeper_log remove="1"/>
        <asynchronous_insert_log remove="1"/>
        <asynchronous_metric_log remove="1"/>
        <background_schedule_pool_log remove="1"/>
        <backup_log remove="1"/>
        <blob_storage_log remove="1"/>
        <error_log remove="1"/>
        <histogram_metric_log remove="1"/>
        <latency_log remove="1"/>
        <metric_log remove="1"/>
        <opentelemetry_span_log remove="1"/>
        <part_log remove="1"/>
        <processors_profile_log remove="1"/>
        <query_log remove="1"/>
        <query_metric_log remove="1"/>
        <query_thread_log remove="1"/>
        <query_views_log remove="1"/>
        <session_log remove="1"/>
        <text_log remove="1"/>
        <trace_log remove="1"/>
        <zookeeper_connection_log remove="1"/>
        <zookeeper_log remove="1"/>
      </clickhouse>

networks:
  stores:
    internal: true

volumes:
  data:
  passwords:
  clickhouse:
  postgres:
