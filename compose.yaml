# Put ONCALL_TOKEN, ONCALL_HINDSIGHT_KEY and POSTGRES_PASSWORD in .env; see docs/operating.md.
name: oncall-memory

x-oncall: &oncall
  build: .
  restart: unless-stopped
  init: true
  environment:
    ONCALL_TOKEN: ${ONCALL_TOKEN:?set ONCALL_TOKEN in .env}
    ONCALL_DATABASE_URL: postgresql://oncall:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres:5432/oncall
    ONCALL_HINDSIGHT_URL: http://hindsight:8888
    ONCALL_HINDSIGHT_KEY: ${ONCALL_HINDSIGHT_KEY:?set ONCALL_HINDSIGHT_KEY in .env}
    ONCALL_ALLOWED_HOSTS: ${ONCALL_ALLOWED_HOSTS:-app}
    ONCALL_PUBLIC_URL: ${ONCALL_PUBLIC_URL:-http://localhost:8000} # where links in Slack lead
    ONCALL_LOG_FORMAT: json
    OLLAMA_BASE_URL: ${OLLAMA_BASE_URL:-http://host.docker.internal:11434}
  # In a container 127.0.0.1 is the container, so `ollama:` models need this name for the host.
  extra_hosts: ["host.docker.internal:host-gateway"]
  # Every other setting and key in .env reaches the containers as it is.
  env_file: .env

services:
  app:
    <<: *oncall
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${ONCALL_BIND:-127.0.0.1}:8000:8000"]
    volumes: ["app:/data", "models:/models"]
    depends_on: &needs
      postgres: { condition: service_healthy }
      # Started, not healthy: without Hindsight, diagnoses go on by keyword.
      hindsight: { condition: service_started }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/api/ready', timeout=8)"]
      interval: 15s
      timeout: 10s
      start_period: 60s

  # docker compose up -d --scale worker=3
  worker:
    <<: *oncall
    command: [worker]
    volumes: ["models:/models"]
    depends_on: *needs
    healthcheck:
      test: [CMD, oncall, list, --limit, "1"]
      interval: 60s
      timeout: 30s
      start_period: 60s

  hindsight:
    <<: *oncall
    command: [hindsight, --host, 0.0.0.0, --port, "8888"]
    volumes: ["hindsight:/data", "models:/models"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8888/health', timeout=8)"]
      interval: 15s
      timeout: 10s
      start_period: 300s

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: oncall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, oncall]
      interval: 5s
      timeout: 5s
      retries: 20

volumes:
  app:
  hindsight:
  models: # the embedding model, fetched on the first start
  postgres:
