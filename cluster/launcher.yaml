# A Ray cluster on your own GPU machines, which need SSH, rsync, Docker and NVIDIA's container toolkit.
# Fill in the capitals, and run `ray up cluster/launcher.yaml` from the repository's root.
cluster_name: hcl-amr
auth_mode: token  # `ray up` copies this machine's token to every node.

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]
auth:
  ssh_user: USER
  ssh_private_key: ~/.ssh/KEY  # The head gets a copy, so make one for this cluster alone.

docker:
  image: REGISTRY/hcl-amr-dist:0.1.0
  container_name: hcl-amr
  # The token and client.env are private to the SSH user, whose uid need not be the image's.
  run_options: [--gpus=all, --user=root, --ulimit=nofile=65536]

file_mounts:
  ~/client.env: infra/client.env

# The Jobs API stays on the head's loopback, and `ray dashboard` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    set -a && source ~/client.env &&
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - set -a && source ~/client.env && ray start --address=$RAY_HEAD_IP:6379
