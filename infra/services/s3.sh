#!/usr/bin/env bash
# SeaweedFS as an S3 store on port 8333, with the bucket `amr`, in the directory given.
set -euo pipefail
directory=${1:?usage: s3.sh DIRECTORY}
: "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}" # Without these, SeaweedFS would let anyone in.

trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT

# Only its S3 port checks credentials, and that cannot listen on the network without its gRPC port doing so
# too. So all of it stays on loopback, and socat forwards the one port.
weed server -dir="$directory" -ip=127.0.0.1 -master.port=9001 -volume.port=9002 -filer.port=9003 \
  -s3 -s3.port=9004 -s3.port.iceberg=0 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 &
weed=$!

create_bucket='
import boto3
from botocore.config import Config

once = Config(retries={"total_max_attempts": 1})
s3 = boto3.client("s3", "us-east-1", endpoint_url="http://127.0.0.1:9004", config=once)
if "amr" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
    s3.create_bucket(Bucket="amr")
'
until (: </dev/tcp/127.0.0.1/9004) 2>/dev/null; do
  kill -0 "$weed"
  sleep 1
done
python -c "$create_bucket"

socat -b 262144 TCP4-LISTEN:8333,fork,reuseaddr,backlog=256,nodelay TCP4:127.0.0.1:9004,nodelay &
wait -n
