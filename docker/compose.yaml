# Airflow with queues, on the Celery executor. See docs/how-to/deploy.md.
name: airflow-queues

x-airflow: &airflow
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment: &environment
    AIRFLOW__API__BASE_URL: http://localhost:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__API__SECRET_KEY: ${API_SECRET_KEY:?run make-env.py first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make-env.py first}
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make-env.py first}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "${WORKER_CONCURRENCY:-8}"
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make-env.py first}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make-env.py first}@postgres:5432/airflow
    AIRFLOW_CONN_QUEUES_DEFAULT: postgresql://airflow:${POSTGRES_PASSWORD:?run make-env.py first}@postgres:5432/queues
  # Every service sees the same logs, so none needs a log server.
  volumes:
    - ${DAGS_FOLDER:-../dags}:/opt/airflow/dags:ro
    - logs:/opt/airflow/logs
  restart: unless-stopped
  depends_on:
    init:
      condition: service_completed_successfully

x-health: &health
  interval: 30s
  timeout: 20s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make-env.py first}
    command: [postgres, -c, max_connections=300]
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5433}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./create-database.sql:/docker-entrypoint-initdb.d/create-database.sql:ro
    restart: unless-stopped
    healthcheck:
      <<: *health
      interval: 5s
      # Over TCP, which stays closed until the first start has created the databases.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]

  redis:
    image: redis:7.2
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make-env.py first}
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run make-env.py first}"]
    restart: unless-stopped
    healthcheck:
      <<: *health
      interval: 5s
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  init:
    <<: *airflow
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make-env.py first}
    command:
      - bash
      - -c
      - >-
        airflow db migrate &&
        airflow queues migrate &&
        airflow users create --username admin --password "$$ADMIN_PASSWORD" --role Admin
        --firstname Airflow --lastname Admin --email admin@example.invalid
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'curl --fail --silent "http://127.0.0.1:$$AIRFLOW__API__PORT/api/v2/monitor/health"']

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, airflow jobs check --job-type SchedulerJob --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, airflow jobs check --job-type DagProcessorJob --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, airflow jobs check --job-type TriggererJob --local]

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs]
    environment:
      <<: *environment
      # Sends the stop signal to Celery alone, which lets running tasks finish.
      DUMB_INIT_SETSID: "0"
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 1m
    depends_on:
      api-server:
        condition: service_healthy
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --timeout 10 --destination "celery@$$(hostname)"

volumes:
  logs:
  postgres:
