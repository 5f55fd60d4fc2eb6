#!/usr/bin/env bash
# Start Ray on a Slurm allocation, and run one hcl-amr command on it. With the package's environment active:
#
#   sbatch --nodes=2 --gpus-per-node=4 cluster/slurm.sh train jobs/amr3-combined.yaml cluster.workers=8
#
#SBATCH --job-name=hcl-amr
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
if (($# == 0)) || [[ -z ${SLURMD_NODENAME:-} ]]; then
  echo "usage: sbatch [OPTIONS] cluster/slurm.sh train|tune|parse|self-check ARGUMENTS" >&2
  exit 2
fi
if ! command -v hcl-amr >/dev/null; then
  echo "hcl-amr is not on PATH; activate its environment before sbatch" >&2
  exit 2
fi

head=$SLURMD_NODENAME
address=${HEAD_IP:-$(getent ahostsv4 "$head" | awk 'NR == 1 { print $1 }' || true)}
if [[ -z $address ]]; then
  echo "cannot find the address of $head; set HEAD_IP" >&2
  exit 2
fi

# Jobs may share a node, so each has its own token, ports and directory.
port=$((20000 + SLURM_JOB_ID % 4000 * 3))
RAY_AUTH_TOKEN=$(od -An -vN32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS=$address:$port
step=(srun --export=ALL --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")
node=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --min-worker-port=0 --max-worker-port=0
  --dashboard-agent-listen-port=0)

# Ending the steps ends Ray. `ray stop` would also end this user's other jobs on the same nodes.
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait' EXIT
steps=()

# Wait until a command succeeds, for five minutes at most and only while every step runs.
await() {
  local deadline=$((SECONDS + 300)) pid
  until "$@" 2>/dev/null; do
    for pid in "${steps[@]}"; do
      if ((SECONDS > deadline)) || ! kill -0 "$pid" 2>/dev/null; then
        echo "Ray did not start on every node; see its messages above" >&2
        exit 1
      fi
    done
    sleep 2
  done
}
has_nodes='
import sys, ray
ray.init(logging_level="ERROR")
sys.exit(sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]))
'

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$head" "${node[@]}" --head --node-ip-address="$address" \
  --port="$port" --dashboard-host=127.0.0.1 --dashboard-port=$((port + 1)) \
  --ray-client-server-port=$((port + 2)) --temp-dir="${RAY_TMPDIR:-/tmp}/ray-$SLURM_JOB_ID" &
steps+=($!)
await bash -c ": </dev/tcp/$address/$port"
await python -c "$has_nodes" 1

if ((others = SLURM_JOB_NUM_NODES - 1)); then
  "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$head" "${node[@]}" --address="$RAY_ADDRESS" &
  steps+=($!)
  await python -c "$has_nodes" "$SLURM_JOB_NUM_NODES"
fi

hcl-amr "$@"
