# A large file on four GPUs. To resume, delete this RayJob and apply it again.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: hcl-amr-parse}
spec:
  clusterSelector: {ray.io/cluster: hcl-amr-gpu}
  entrypoint: >-
    hcl-amr parse models:/amr3-combined@champion s3://amr/text/sentences.txt
    -o s3://amr/parsed/sentences --workers 4 --device gpu
