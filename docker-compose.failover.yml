# Adds two brokers, a second gateway, and a standby for the sequencer and for the core:
#   docker compose -f docker-compose.yml -f docker-compose.failover.yml up
# Topics keep the replicas that they were made with, so use it from the first start.

x-seeds: &seeds
  REDPANDA_SEEDS: redpanda:33145,redpanda-2:33145,redpanda-3:33145

x-settings: &settings
  TAPELINE_BROKER: redpanda:9092,redpanda-2:9092,redpanda-3:9092
  TAPELINE_SEQUENCER: sequencer:8100,sequencer-standby:8100
  TAPELINE_PEERS: sequencer:9100,sequencer-standby:9100,core:9100,core-standby:9100,publisher:9100

services:
  redpanda: {environment: *seeds}

  redpanda-2:
    extends: {file: docker-compose.yml, service: redpanda}
    environment:
      <<: *seeds
      REDPANDA_ADVERTISE_KAFKA_ADDRESS: redpanda-2:9092
      REDPANDA_ADVERTISE_RPC_ADDRESS: redpanda-2:33145
    volumes: ["redpanda-2:/var/lib/redpanda/data"]

  redpanda-3:
    extends: {file: docker-compose.yml, service: redpanda}
    environment:
      <<: *seeds
      REDPANDA_ADVERTISE_KAFKA_ADDRESS: redpanda-3:9092
      REDPANDA_ADVERTISE_RPC_ADDRESS: redpanda-3:33145
    volumes: ["redpanda-3:/var/lib/redpanda/data"]

  init:
    environment:
      <<: *settings
      TAPELINE_REPLICAS: "3"
    depends_on:
      redpanda-2: {condition: service_healthy}
      redpanda-3: {condition: service_healthy}

  gateway-2:
    extends: {file: docker-compose.yml, service: gateway}
    environment: *settings
    volumes: ["gateway-2:/data"]
    ports: !override ["127.0.0.1:8001:8000", "127.0.0.1:9879:9878"]

  sequencer-standby:
    extends: {file: docker-compose.yml, service: sequencer}
    command: [run, sequencer, --standby]
    environment: *settings
    volumes: ["sequencer-standby:/data"]

  core-standby:
    extends: {file: docker-compose.yml, service: core}
    command: [run, core, --standby]
    environment: *settings
    volumes: ["core-standby:/data"]

  gateway: {environment: *settings}
  sequencer: {environment: *settings}
  core: {environment: *settings}
  market-data: {environment: *settings}
  risk: {environment: *settings}
  audit: {environment: *settings}
  publisher: {environment: *settings}
  reconciler: {environment: *settings}
  feed: {environment: *settings}

volumes:
  redpanda-2:
  redpanda-3:
  gateway-2:
  sequencer-standby:
  core-standby:
