# A fixed Ray cluster of two CPU workers.
# The Secret hcl-amr-client is infra/client.env. KubeRay puts the token in a Secret with the cluster's name.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: hcl-amr-cpu}
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}  # The head runs each job's driver, and no worker.
    template:
      spec:
        containers:
          - name: head
            image: hcl-amr-dist:0.1.0
            envFrom: [{secretRef: {name: hcl-amr-client}}]
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: hcl-amr-dist:0.1.0
              envFrom: [{secretRef: {name: hcl-amr-client}}]
              resources:
                limits: {cpu: "8", memory: 24Gi}
---
# Ray's metrics and torch's own ports take no token, so only the Jobs API is open to other pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: hcl-amr-cpu}
spec:
  podSelector:
    matchLabels: {ray.io/cluster: hcl-amr-cpu}
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: hcl-amr-cpu}
    - ports: [{port: 8265}]
