# MLflow with PostgreSQL and an S3 store, on one machine. make-secrets.sh writes the .env that this reads.
name: hcl-amr

x-service: &service
  build: {context: .., dockerfile: infra/Dockerfile, target: services}
  init: true
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run infra/make-secrets.sh}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run infra/make-secrets.sh}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/make-secrets.sh}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      start_period: 2m

  s3:
    <<: *service
    command: [bash, /opt/services/s3.sh, /data]
    environment: *s3-keys
    volumes: ["s3:/data"]
    ports: ["${LISTEN_ON:-127.0.0.1}:8333:8333"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8333"]
      interval: 5s
      start_period: 2m

  mlflow:
    <<: *service
    command: [bash, /opt/services/mlflow.sh]
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      PGHOST: postgres
      PGPASSWORD: ${POSTGRES_PASSWORD:?run infra/make-secrets.sh}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?run infra/make-secrets.sh}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run infra/make-secrets.sh}
      # Passed on if .env sets them.
      MLFLOW_SERVER_ALLOWED_HOSTS:
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS:
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      start_period: 2m

volumes:
  postgres:
  s3:
