# A Ray cluster that grows from no worker to eight, with a GPU each, and shrinks when they are idle.
# The Secret hcl-amr-client is infra/client.env. KubeRay puts the token in a Secret with the cluster's name.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: hcl-amr-gpu}
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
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
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: worker
              image: hcl-amr-dist:0.1.0
              envFrom: [{secretRef: {name: hcl-amr-client}}]
              resources:
                limits: {cpu: "6", memory: 32Gi, nvidia.com/gpu: "1"}
---
# Ray's metrics and torch's own ports take no token, so only the Jobs API is open to other pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: hcl-amr-gpu}
spec:
  podSelector:
    matchLabels: {ray.io/cluster: hcl-amr-gpu}
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: hcl-amr-gpu}
    - ports: [{port: 8265}]
