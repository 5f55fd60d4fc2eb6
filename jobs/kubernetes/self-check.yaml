# A few minutes on two GPUs, to run before a long job.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: hcl-amr-self-check}
spec:
  clusterSelector: {ray.io/cluster: hcl-amr-gpu}
  entrypoint: >-
    hcl-amr self-check jobs/self-check.yaml output=s3://amr/runs
    cluster.workers=2 cluster.device=gpu cluster.autoscaling=true
