# A sweep on AMR 2.0, four trials at once with two GPUs each.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: hcl-amr-sweep}
spec:
  clusterSelector: {ray.io/cluster: hcl-amr-gpu}
  entrypoint: >-
    hcl-amr tune jobs/sweep-joint.yaml output=s3://amr/runs sweep.concurrent=4
    cluster.workers=2 cluster.device=gpu cluster.autoscaling=true
