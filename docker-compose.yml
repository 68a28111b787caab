# Remit as a cluster: three NATS servers, ClickHouse, and two of each service. docs/cluster.md explains it.
#
#   remit cluster init deploy/secrets
#   docker compose up --build --wait
name: remit

x-nats-variables: &nats-variables
  NATS_LISTEN: 0.0.0.0:4222
  NATS_ROUTE_LISTEN: 0.0.0.0:6222
  NATS_MONITOR: 127.0.0.1:8222
  NATS_STORE: /data
  NATS_CERT: /run/secrets/tls.crt
  NATS_KEY: /run/secrets/tls.key
  NATS_CA: /run/secrets/ca.crt
  NATS_ROUTE_CERT: /run/secrets/route-tls.crt
  NATS_ROUTE_KEY: /run/secrets/route-tls.key
  NATS_ROUTE_CA: /run/secrets/route-ca.crt

x-nats: &nats
  image: nats:2.15.3-alpine
  restart: unless-stopped
  healthcheck: {test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"], interval: 5s, start_period: 1m}

x-settings: &settings
  REMIT_DATA: /var/lib/remit
  REMIT_KEYS: /run/secrets
  REMIT_ROOT_KEY_FILE: /run/secrets/admin.key
  REMIT_TLS_CERT: /run/secrets/tls.crt
  REMIT_TLS_KEY: /run/secrets/tls.key
  REMIT_TLS_CA: /run/secrets/ca.crt
  REMIT_NATS_URL: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
  REMIT_NATS_REPLICAS: "3"
  REMIT_MONITOR_LISTEN: 0.0.0.0:9420
  REMIT_LOG_FORMAT: json

x-remit: &remit
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: *settings
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *remit
  restart: unless-stopped
  stop_grace_period: 1m
  deploy: {replicas: 2}
  depends_on: {setup: {condition: service_completed_successfully}}
  healthcheck: {test: [CMD, remit, health], interval: 5s, start_period: 10m}

x-gateway: &gateway
  <<: *service
  command: [serve, gateway]
  deploy: {replicas: 1}
  environment: {<<: *settings, REMIT_LISTEN: "0.0.0.0:7420", REMIT_NATS_LISTEN: "0.0.0.0:4222", TMPDIR: /var/lib/remit}
  env_file: deploy/secrets/gateway/env
  volumes: [./deploy/secrets/gateway:/run/secrets:ro, gateway:/var/lib/remit]
  networks: {default: {aliases: [gateway]}}

services:
  nats-1:
    <<: *nats
    command: [--config, /etc/remit/nats.conf, --name, nats-1, --routes, "nats://nats-2:6222,nats://nats-3:6222"]
    environment: {<<: *nats-variables, NATS_ROUTE_ADDRESS: "nats-1:6222"}
    volumes: [./deploy/nats:/etc/remit:ro, ./deploy/secrets/nats:/run/secrets:ro, nats-1:/data]

  nats-2:
    <<: *nats
    command: [--config, /etc/remit/nats.conf, --name, nats-2, --routes, "nats://nats-1:6222,nats://nats-3:6222"]
    environment: {<<: *nats-variables, NATS_ROUTE_ADDRESS: "nats-2:6222"}
    volumes: [./deploy/nats:/etc/remit:ro, ./deploy/secrets/nats:/run/secrets:ro, nats-2:/data]

  nats-3:
    <<: *nats
    command: [--config, /etc/remit/nats.conf, --name, nats-3, --routes, "nats://nats-1:6222,nats://nats-2:6222"]
    environment: {<<: *nats-variables, NATS_ROUTE_ADDRESS: "nats-3:6222"}
    volumes: [./deploy/nats:/etc/remit:ro, ./deploy/secrets/nats:/run/secrets:ro, nats-3:/data]

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    environment: {CLICKHOUSE_SKIP_USER_SETUP: "1"}
    ulimits: {nofile: 262144}
    ports: ["127.0.0.1:8443:8443"]
    volumes:
      - ./deploy/clickhouse.xml:/etc/clickhouse-server/config.d/remit.xml:ro
      - ./deploy/secrets/clickhouse/users.xml:/etc/clickhouse-server/users.d/remit.xml:ro
      - ./deploy/secrets/clickhouse:/run/secrets:ro
      - clickhouse:/var/lib/clickhouse
    healthcheck: {test: [CMD, wget, -qO-, --no-check-certificate, "https://127.0.0.1:8443/ping"], interval: 5s, start_period: 1m}

  setup:
    <<: *remit
    command: [cluster, setup]
    environment: {<<: *settings, REMIT_KEYS: /run/secrets/keys}
    volumes: [./deploy/secrets/operator:/run/secrets:ro, setup:/var/lib/remit]
    depends_on:
      nats-1: {condition: service_healthy}
      nats-2: {condition: service_healthy}
      nats-3: {condition: service_healthy}

  registry:
    <<: *service
    command: [serve, registry]
    volumes: [./deploy/secrets/registry:/run/secrets:ro, registry:/var/lib/remit]

  authorization:
    <<: *service
    command: [serve, authorization]
    volumes: [./deploy/secrets/authorization:/run/secrets:ro, authorization:/var/lib/remit]

  budget-ledger:
    <<: *service
    command: [serve, budget-ledger]
    volumes: [./deploy/secrets/budget-ledger:/run/secrets:ro, budget-ledger:/var/lib/remit]

  approval:
    <<: *service
    command: [serve, approval]
    env_file: deploy/secrets/approval/env
    volumes: [./deploy/secrets/approval:/run/secrets:ro, approval:/var/lib/remit]

  spend-issuer:
    <<: *service
    command: [serve, spend-issuer]
    env_file: deploy/secrets/spend-issuer/env
    volumes: [./deploy/secrets/spend-issuer:/run/secrets:ro, spend-issuer:/var/lib/remit]

  reconciliation:
    <<: *service
    command: [serve, reconciliation]
    volumes: [./deploy/secrets/reconciliation:/run/secrets:ro, reconciliation:/var/lib/remit]

  audit:
    <<: *service
    command: [serve, audit]
    env_file: deploy/secrets/audit/env
    volumes: [./deploy/secrets/audit:/run/secrets:ro, audit:/var/lib/remit]

  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:4222:4222"]

  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:7421:7420", "127.0.0.1:4223:4222"]

  console:
    <<: *service
    command: [serve, console]
    deploy: {replicas: 1}
    environment: {<<: *settings, REMIT_LISTEN: "0.0.0.0:7430", REMIT_GATEWAY_URL: "https://gateway:7420"}
    env_file: deploy/secrets/console/env
    volumes: [./deploy/secrets/console:/run/secrets:ro]
    ports: ["127.0.0.1:7430:7430"]

volumes:
  nats-1:
  nats-2:
  nats-3:
  clickhouse:
  setup:
  registry:
  authorization:
  budget-ledger:
  approval:
  spend-issuer:
  reconciliation:
  audit:
  gateway:
