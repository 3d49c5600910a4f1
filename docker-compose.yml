# One of each role, over Redpanda and a ClickHouse server. docs/deployment.md is the manual.
name: tapeline

x-confined: &confined
  user: "101:101"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: {driver: local}  # It rotates, which the default does not.

x-health-timing: &health-timing {interval: 5s, timeout: 5s, retries: 3, start_period: 5m}

x-exchange: &exchange
  TAPELINE_BROKER: redpanda:9092
  TAPELINE_SANDBOX: "${TAPELINE_SANDBOX:-true}"
  TAPELINE_LOG_FORMAT: json

x-settings: &settings
  <<: *exchange
  TAPELINE_DATA: /data
  TAPELINE_CONFIG: /etc/tapeline.toml
  TAPELINE_HOST: 0.0.0.0
  TAPELINE_MONITOR_PORT: "9100"

x-linked: &linked
  <<: *settings
  TAPELINE_SEQUENCER: sequencer:8100
  TAPELINE_MASTER_KEY_FILE: /secrets/master/master.key

x-as-auditor: &as-auditor
  TAPELINE_CLICKHOUSE: http://clickhouse:8123
  TAPELINE_CLICKHOUSE_USER: auditor
  TAPELINE_CLICKHOUSE_PASSWORD_FILE: /secrets/auditor/password

x-config: &config ./deploy/tapeline.toml:/etc/tapeline.toml:ro
x-master-key: &master-key master-key:/secrets/master:ro
x-writer-password: &writer-password writer-password:/secrets/writer:ro
x-auditor-password: &auditor-password auditor-password:/secrets/auditor:ro

x-tapeline: &tapeline
  <<: *confined
  image: tapeline:0.1.0
  pull_policy: never  # `init` builds it. Whatever a registry has under that name is not ours.
  init: true
  read_only: true
  tmpfs: [/tmp]
  networks: [default, broker]

x-role: &role
  <<: *tapeline
  environment: *settings
  stop_grace_period: 20s
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    <<: *health-timing
    test:
      - CMD
      - python
      - -Ic
      - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:9100/health")

services:
  redpanda:
    <<: *confined
    image: redpandadata/redpanda:v26.2.1
    # Developer mode acknowledges a write before it is on disk, in two ways. Both are off here.
    command: >-
      redpanda start --smp=1 --memory=2G --overprovisioned --check=false
      --unsafe-bypass-fsync=false
      --set redpanda.developer_mode=false
      --set redpanda.write_caching_default=disabled
      --set redpanda.auto_create_topics_enabled=false
      --set redpanda.empty_seed_starts_cluster=false
      --set redpanda.enable_metrics_reporter=false
    environment:
      REDPANDA_KAFKA_ADDRESS: 0.0.0.0:9092
      REDPANDA_RPC_ADDRESS: 0.0.0.0:33145
      REDPANDA_ADVERTISE_KAFKA_ADDRESS: redpanda:9092
      REDPANDA_ADVERTISE_RPC_ADDRESS: redpanda:33145
      REDPANDA_SEEDS: redpanda:33145
    volumes: ["redpanda:/var/lib/redpanda/data"]
    networks: [broker]
    stop_grace_period: 60s
    healthcheck:
      <<: *health-timing
      test: [CMD, rpk, cluster, health]

  init:
    <<: *tapeline
    build: .
    pull_policy: build
    command: [init]
    restart: "no"
    environment:
      <<: *exchange
      TAPELINE_MASTER_KEY_FILE: /secrets/master/master.key
      TAPELINE_SECRET: /secrets/writer/password:/secrets/auditor/password:/secrets/grafana/password
    volumes:
      - master-key:/secrets/master
      - writer-password:/secrets/writer
      - auditor-password:/secrets/auditor
      - grafana-password:/secrets/grafana
    depends_on:
      redpanda: {condition: service_healthy}

  gateway:
    <<: *role
    command: [run, gateway]
    environment:
      <<: [*linked, *as-auditor]
      TAPELINE_PORT: "8000"
      TAPELINE_FIX_PORT: "9878"
      TAPELINE_PEERS: sequencer:9100,core:9100,publisher:9100
    volumes: ["gateway:/data", *config, *master-key, *auditor-password]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:9878:9878"]
    ulimits: {nofile: 65536}

  sequencer:
    <<: *role
    command: [run, sequencer]
    environment:
      <<: *linked
      TAPELINE_LINK_PORT: "8100"
    volumes: ["sequencer:/data", *config, *master-key]

  core:
    <<: *role
    command: [run, core]
    volumes: ["core:/data", *config]

  market-data:
    <<: *role
    command: [run, market-data]
    volumes: ["market-data:/data", *config]

  risk:
    <<: *role
    command: [run, risk]
    environment: *linked
    volumes: ["risk:/data", *config, *master-key]

  audit:
    <<: *role
    command: [run, audit]
    environment:
      <<: *settings
      TAPELINE_CLICKHOUSE: http://clickhouse:8123
      TAPELINE_CLICKHOUSE_USER: writer
      TAPELINE_CLICKHOUSE_PASSWORD_FILE: /secrets/writer/password
    volumes: ["audit:/data", *config, *writer-password]
    depends_on:
      clickhouse: {condition: service_healthy}

  publisher:
    <<: *role
    command: [run, publisher]
    volumes: ["publisher:/data", *config]

  reconciler:
    <<: *role
    command: [run, reconciler]
    environment:
      <<: [*linked, *as-auditor]
    volumes: ["reconciler:/data", *config, *master-key, *auditor-password]

  feed:
    <<: *role
    profiles: [feed]  # For when deploy/tapeline.toml names sources of index prices.
    command: [run, feed]
    environment: *linked
    volumes: ["feed:/data", *config, *master-key]

  venue:
    <<: *role
    profiles: [desk]  # For when deploy/tapeline.toml has a [desk], whose key files are in /keys.
    command: [run, venue]
    environment: *linked
    volumes: ["venue:/data", "venue-keys:/keys:ro", *config, *master-key]

  signer:
    <<: *role
    profiles: [custody]  # For when deploy/tapeline.toml has [chains]. docs/keys.md has the rest.
    command: [run, signer]
    volumes: ["signer:/data", "signer-keys:/keys:ro", "signer-link:/link", *config]
    ulimits: {core: 0}

  wallet:
    <<: *role
    profiles: [custody]
    command: [run, wallet]
    environment: *linked
    volumes: ["wallet:/data", "wallet-keys:/keys:ro", "signer-link:/link:ro", *config, *master-key]

  clickhouse:
    <<: *confined
    image: clickhouse/clickhouse-server:26.8.36.3
    entrypoint: [sh, /start.sh, /entrypoint.sh]
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"  # users.xml has them.
      CLICKHOUSE_WRITER_PASSWORD_FILE: /secrets/writer/password
      CLICKHOUSE_AUDITOR_PASSWORD_FILE: /secrets/auditor/password
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse/start.sh:/start.sh:ro
      - ./deploy/clickhouse/config.xml:/etc/clickhouse-server/config.d/tapeline.xml:ro
      - ./deploy/clickhouse/users.xml:/etc/clickhouse-server/users.d/tapeline.xml:ro
      - *writer-password
      - *auditor-password
    ports: ["127.0.0.1:8123:8123"]
    ulimits: {nofile: 262144}
    stop_grace_period: 60s
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.2
    user: "65534:65534"  # The image's `nobody`, who owns /prometheus.
    read_only: true
    volumes: ["prometheus:/prometheus", "./deploy/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.4.15
    user: "101:0"  # The owner of its password. The image's own folders are open to group 0.
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana:/etc/grafana:ro
      - grafana-password:/secrets/grafana:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

networks:
  broker: {internal: true}  # Redpanda asks for no login, so only Tapeline's roles can reach it.

volumes:
  # These two are the exchange. All the rest can be made again.
  redpanda:
  master-key:
  # With custody, so are these: the hot seed, and the count of what it has signed.
  signer-keys:
  signer:

  writer-password:
  auditor-password:
  grafana-password:
  clickhouse:
  prometheus:
  grafana:
  gateway:
  sequencer:
  core:
  market-data:
  risk:
  audit:
  publisher:
  reconciler:
  feed:
  venue:
  venue-keys:
  signer-link:
  wallet:
  wallet-keys:
