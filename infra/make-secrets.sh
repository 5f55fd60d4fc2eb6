#!/usr/bin/env bash
# Write fresh passwords beside this script: .env for the servers, and client.env for whatever uses them.
#
#   infra/make-secrets.sh [MLFLOW_URL S3_URL]     the addresses at which the clients reach the servers
set -euo pipefail
if (($# != 0 && $# != 2)); then
  echo "usage: $0 [MLFLOW_URL S3_URL]" >&2
  exit 2
fi
cd "$(dirname "$0")"
if [[ -e .env || -e client.env ]]; then
  echo "$PWD has secrets already, and the stored data is tied to them. Edit client.env to change an address." >&2
  exit 1
fi

random() { od -An -vN"$1" -tx1 /dev/urandom | tr -d ' \n'; }
database=$(random 24) signing=$(random 32) password=$(random 24) key=$(random 10) secret=$(random 20)

umask 077
cat >.env <<END
POSTGRES_PASSWORD=$database
MLFLOW_FLASK_SERVER_SECRET_KEY=$signing
MLFLOW_AUTH_ADMIN_PASSWORD=$password
AWS_ACCESS_KEY_ID=$key
AWS_SECRET_ACCESS_KEY=$secret
END
cat >client.env <<END
MLFLOW_TRACKING_URI=${1:-http://127.0.0.1:5000}
MLFLOW_TRACKING_USERNAME=admin
MLFLOW_TRACKING_PASSWORD=$password
# Models pass through the server. It would otherwise hand out links with its own name for the store.
MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD=false
MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD=false
AWS_ENDPOINT_URL=${2:-http://127.0.0.1:8333}
AWS_DEFAULT_REGION=us-east-1
AWS_ACCESS_KEY_ID=$key
AWS_SECRET_ACCESS_KEY=$secret
AMR_CORPORA=s3://amr/corpora
END
echo "Wrote $PWD/.env and $PWD/client.env" >&2
