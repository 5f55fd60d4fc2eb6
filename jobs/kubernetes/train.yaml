# AMR 3.0 on five GPUs, two batches each an update. To resume, delete this RayJob and apply it again.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: hcl-amr-train}
spec:
  clusterSelector: {ray.io/cluster: hcl-amr-gpu}
  entrypoint: >-
    hcl-amr train jobs/amr3-combined.yaml output=s3://amr/runs
    cluster.workers=5 cluster.device=gpu cluster.autoscaling=true
