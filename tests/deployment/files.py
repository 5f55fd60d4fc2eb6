"""Loading the deployment files for tests."""

import shutil
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def load_manifests(*kinds):
    """Return the Kubernetes objects of these kinds, or all of them."""
    patterns = (
        "cluster/kuberay-*.yaml",
        "cluster/rayservice.yaml",
        "jobs/kubernetes/*.yaml",
        "infra/kubernetes.yaml",
    )
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    objects = [item for path in paths for item in yaml.safe_load_all(path.read_text())]
    return [item for item in objects if not kinds or item["kind"] in kinds]


def format_label(manifest):
    return f"{manifest['kind']}/{manifest['metadata']['name']}"


def list_containers(manifest):
    spec = manifest["spec"]
    groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]] if "headGroupSpec" in spec else [spec]
    return [item for group in groups for item in group["template"]["spec"]["containers"]]


def generate_secrets(directory):
    """Run make-secrets.sh in `directory`, and return the server and the client variables."""
    subprocess.run([shutil.copy(ROOT / "infra/make-secrets.sh", directory)], check=True, capture_output=True)
    files = [(directory / name).read_text().splitlines() for name in (".env", "client.env")]
    return [dict(line.split("=", 1) for line in lines if not line.startswith("#")) for lines in files]
