# MLflow with PostgreSQL and an S3 store, inside the cluster only. The Secret is make-secrets.sh's .env.
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app: hcl-amr-postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: hcl-amr-postgres}
  template:
    metadata:
      labels: {app: hcl-amr-postgres}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: POSTGRES_USER, value: mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: POSTGRES_PASSWORD}}
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=mlflow]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata: {name: s3}
spec:
  selector: {app: hcl-amr-s3}
  ports: [{port: 8333}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: s3}
spec:
  serviceName: s3
  selector:
    matchLabels: {app: hcl-amr-s3}
  template:
    metadata:
      labels: {app: hcl-amr-s3}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: s3
          image: hcl-amr-services:0.1.0
          command: [bash, /opt/services/s3.sh, /data]
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: AWS_SECRET_ACCESS_KEY}}
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe:
            tcpSocket: {port: 8333}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
---
apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec:
  selector: {app: hcl-amr-mlflow}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  selector:
    matchLabels: {app: hcl-amr-mlflow}
  template:
    metadata:
      labels: {app: hcl-amr-mlflow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would set MLFLOW_PORT, which MLflow reads as its own.
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: mlflow
          image: hcl-amr-services:0.1.0
          command: [bash, /opt/services/mlflow.sh]
          env:
            - {name: AWS_ENDPOINT_URL, value: "http://s3:8333"}
            - {name: MLFLOW_SERVER_ALLOWED_HOSTS, value: "mlflow:5000,localhost:*,127.0.0.1:*"}
            - {name: PGHOST, value: postgres}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: POSTGRES_PASSWORD}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: MLFLOW_AUTH_ADMIN_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: MLFLOW_FLASK_SERVER_SECRET_KEY}}
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: hcl-amr-services, key: AWS_SECRET_ACCESS_KEY}}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
