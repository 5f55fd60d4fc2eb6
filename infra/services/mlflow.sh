#!/usr/bin/env bash
# The MLflow server on port 5000, behind a password, with its runs in PostgreSQL and its models in S3.
set -euo pipefail
: "${PGHOST:?}" "${PGPASSWORD:?}" "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"
: "${MLFLOW_AUTH_ADMIN_PASSWORD:?}" "${MLFLOW_FLASK_SERVER_SECRET_KEY:?}"

# The database's URI is empty, so that libpq takes everything from the environment and no log holds a password.
export PGUSER=${PGUSER:-mlflow} PGDATABASE=${PGDATABASE:-mlflow}
export AWS_DEFAULT_REGION=${AWS_DEFAULT_REGION:-us-east-1}
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI='' MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
MLFLOW_AUTH_CONFIG_PATH=$(dirname "$(realpath "$0")")/mlflow-auth.ini
export MLFLOW_AUTH_CONFIG_PATH

exec mlflow server --app-name basic-auth --host 0.0.0.0 --port 5000 --workers 2 \
  --backend-store-uri postgresql+psycopg2:// --artifacts-destination s3://amr/artifacts
