# Three nodes on one machine, and with --profile monitoring, Prometheus and Grafana. docs/deploy.md has the commands.
name: ferry

x-ferry: &ferry
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *ferry
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  healthcheck:
    test: [CMD, ferry, health]
    interval: 5s
    start_period: 1m

x-cluster: &cluster
  FERRY_JOIN: n1,n2,n3
  FERRY_EXPECT: "3"
  FERRY_CLUSTER_SECRET: ${FERRY_CLUSTER_SECRET:?put it in .env beside compose.yaml, from openssl rand -hex 32}
  FERRY_ADMIN_USER: admin
  FERRY_ADMIN_PASSWORD: ${FERRY_ADMIN_PASSWORD:?put the password for admin in .env beside compose.yaml}
  # For `docker compose exec n1 ferry ...`.
  FERRY_URL: ferry://admin@localhost/
  FERRY_PASSWORD: ${FERRY_ADMIN_PASSWORD}

services:
  n1:
    <<: *node
    environment:
      <<: *cluster
      FERRY_NAME: n1
      FERRY_ADVERTISE: n1
      FERRY_CLIENT_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:7672
      FERRY_ROCKETMQ_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:9876
    ports:
      - ${FERRY_HOST:-127.0.0.1}:7672:7672
      - ${FERRY_HOST:-127.0.0.1}:5672:5672
      - ${FERRY_HOST:-127.0.0.1}:9876:9876
      - ${FERRY_HOST:-127.0.0.1}:15672:15672
    volumes: ["n1:/var/lib/ferry"]

  n2:
    <<: *node
    environment:
      <<: *cluster
      FERRY_NAME: n2
      FERRY_ADVERTISE: n2
      FERRY_CLIENT_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:7682
      FERRY_ROCKETMQ_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:9886
    ports:
      - ${FERRY_HOST:-127.0.0.1}:7682:7672
      - ${FERRY_HOST:-127.0.0.1}:5682:5672
      - ${FERRY_HOST:-127.0.0.1}:9886:9876
      - ${FERRY_HOST:-127.0.0.1}:15682:15672
    volumes: ["n2:/var/lib/ferry"]

  n3:
    <<: *node
    environment:
      <<: *cluster
      FERRY_NAME: n3
      FERRY_ADVERTISE: n3
      FERRY_CLIENT_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:7692
      FERRY_ROCKETMQ_ADVERTISE: ${FERRY_HOST:-127.0.0.1}:9896
    ports:
      - ${FERRY_HOST:-127.0.0.1}:7692:7672
      - ${FERRY_HOST:-127.0.0.1}:5692:5672
      - ${FERRY_HOST:-127.0.0.1}:9896:9876
      - ${FERRY_HOST:-127.0.0.1}:15692:15672
    volumes: ["n3:/var/lib/ferry"]

  # It runs once at each start, and makes the user with which Prometheus may look but change nothing.
  monitoring-user:
    <<: *ferry
    profiles: [monitoring]
    command: [definitions, import, /monitoring-user.json]
    configs: [monitoring-user.json]
    environment:
      FERRY_URL: ferry://admin@n1/
      FERRY_PASSWORD: ${FERRY_ADMIN_PASSWORD}
    healthcheck: {disable: true}
    depends_on:
      n1: {condition: service_healthy}

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    # It has no login, so it stays on loopback.
    ports: ["127.0.0.1:9090:9090"]
    depends_on:
      monitoring-user: {condition: service_completed_successfully}
    secrets: [monitoring-password]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${FERRY_ADMIN_PASSWORD}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ferry.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/ferry.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/ferry.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/ferry.json:ro
      - grafana:/var/lib/grafana

configs:
  monitoring-user.json:
    content: >-
      {"users": [{"name": "prometheus", "tags": ["monitoring"],
      "password": "${FERRY_MONITORING_PASSWORD:?put it in .env beside compose.yaml, from openssl rand -hex 32}"}]}

secrets:
  monitoring-password:
    environment: FERRY_MONITORING_PASSWORD

volumes:
  n1:
  n2:
  n3:
  prometheus:
  grafana:
