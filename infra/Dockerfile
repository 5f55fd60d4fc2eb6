# Two images, built from the repository's root:
#   docker build -f infra/Dockerfile -t hcl-amr-dist:0.1.0 .
#   docker build -f infra/Dockerfile -t hcl-amr-services:0.1.0 --target services .

FROM python:3.14-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 UV_PROJECT_ENVIRONMENT=/usr/local \
    PYTHONUNBUFFERED=1 MLFLOW_DISABLE_TELEMETRY=true
RUN useradd --create-home --uid 1000 amr
RUN pip install uv==0.14.0
COPY pyproject.toml /opt/project/
COPY uv.lock /opt/project/

# The MLflow server and the S3 store.
FROM base AS services
RUN apt-get update && apt-get install -y --no-install-recommends socat && rm -rf /var/lib/apt/lists/*
RUN uv sync --locked --inexact --project /opt/project --only-group services
COPY --from=chrislusf/seaweedfs:4.18 /usr/bin/weed /usr/local/bin/weed
COPY infra/services /opt/services
RUN install -d -o amr -g amr /data
USER 1000
WORKDIR /home/amr

# A Ray node, with or without GPUs: torch's wheel brings its own CUDA libraries.
FROM base AS node
# Triton needs a compiler, KubeRay's probes wget, and the cluster launcher ssh and rsync.
RUN apt-get update && apt-get install -y --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*
# The dependencies get their own layer, which a change to the package does not invalidate.
RUN uv sync --locked --inexact --project /opt/project --no-dev --no-install-project
RUN --mount=target=/src,rw uv sync --locked --inexact --project /src --no-dev --no-editable
COPY --chown=amr jobs /home/amr/jobs
# Some Kubernetes hosts mount the GPU driver in /usr/local/nvidia.
ENV HOME=/home/amr RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000
WORKDIR /home/amr
CMD ["hcl-amr", "--help"]
