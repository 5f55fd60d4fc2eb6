# The parser's server on two replicas. Besides hcl-amr-client, it needs a token for its own clients:
#   kubectl create secret generic hcl-amr-serve-token --from-literal=HCL_AMR_TOKEN=$(openssl rand -hex 32)
apiVersion: ray.io/v1
kind: RayService
metadata: {name: hcl-amr-serve}
spec:
  serveConfigV2: |
    http_options: {host: 0.0.0.0, port: 8000}
    applications:
      - name: hcl-amr
        import_path: hcl_amr_dist.distributed.serve_application:build_application
        args: {model: "models:/amrlib-large@champion", replicas: 2, cpus_per_replica: 4}
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        metadata: {labels: {app: hcl-amr-serve}}
        spec:
          containers:
            - name: head
              image: hcl-amr-dist:0.1.0
              envFrom: [{secretRef: {name: hcl-amr-client}}, {secretRef: {name: hcl-amr-serve-token}}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata: {labels: {app: hcl-amr-serve}}
          spec:
            containers:
              - name: worker
                image: hcl-amr-dist:0.1.0
                envFrom: [{secretRef: {name: hcl-amr-client}}, {secretRef: {name: hcl-amr-serve-token}}]
                resources:
                  limits: {cpu: "4", memory: 8Gi}
---
# Other pods reach only the server, and the dashboard through which KubeRay deploys it. Both take a token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: hcl-amr-serve}
spec:
  podSelector:
    matchLabels: {app: hcl-amr-serve}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: hcl-amr-serve}
    - ports: [{port: 8000}, {port: 8265}]
