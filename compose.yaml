# Lasso on a ClickHouse server. Untried: no Docker engine has run this file. See docs/operations.md.
services:
  lasso:
    build: .
    environment:
      LASSO_ADMIN_KEY: ${LASSO_ADMIN_KEY:?set it to a long random text}
      LASSO_WAREHOUSE: clickhouse://lasso:${CLICKHOUSE_PASSWORD:?set it to random letters and digits}@clickhouse:9000/lasso
    ports: ["127.0.0.1:8080:8080"]
    volumes: [lasso:/data]
    depends_on:
      clickhouse: {condition: service_healthy}
    stop_grace_period: 40s
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_DB: lasso
      CLICKHOUSE_USER: lasso
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it to random letters and digits}
    volumes: [clickhouse:/var/lib/clickhouse]
    ulimits:
      nofile: 262144
    healthcheck:
      # By its name, since the image first runs a server on loopback alone to set itself up.
      test: [CMD, wget, --quiet, --spider, "http://clickhouse:8123/ping"]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  lasso:
  clickhouse:
