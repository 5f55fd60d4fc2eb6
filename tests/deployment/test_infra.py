import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from tests.deployment.files import ROOT, generate_secrets, list_containers, load_manifests

SCRIPTS = sorted([*ROOT.glob("cluster/*.sh"), *ROOT.glob("infra/**/*.sh")])
MINIMAL_ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


def run_command(*command, env=MINIMAL_ENVIRONMENT):
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=30)


@pytest.fixture
def render_compose(tmp_path):
    """Run `docker compose config` on a copy, so that no real secret is read."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and run_command(*command, "version").returncode == 0:
            file = shutil.copy(ROOT / "infra/compose.yaml", tmp_path)
            return lambda: run_command(*command, "--file", file, "config", "--format", "json")
    pytest.skip("install Docker Compose")


def test_compose_publishes_on_loopback_and_keeps_secrets_off_command_lines(render_compose, tmp_path):
    secrets, _ = generate_secrets(tmp_path)
    process = render_compose()
    assert (process.returncode, process.stderr) == (0, "")
    services = json.loads(process.stdout)["services"].values()
    ports = {(port["host_ip"], port["target"]) for item in services for port in item.get("ports", [])}
    assert ports == {("127.0.0.1", 5000), ("127.0.0.1", 8333)}
    public_settings = json.dumps([item | {"environment": None} for item in services])
    assert not any(secret in public_settings for secret in secrets.values())


def test_compose_has_no_default_for_any_secret(render_compose, tmp_path):
    secrets, _ = generate_secrets(tmp_path)
    for missing in secrets:
        (tmp_path / ".env").write_text("".join(f"{key}=x\n" for key in secrets if key != missing))
        process = render_compose()
        assert process.returncode
        assert missing in process.stderr


def test_compose_and_kubernetes_run_the_same_servers():
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
    pods = {
        item["metadata"]["name"]: list_containers(item)[0]
        for item in load_manifests("Deployment", "StatefulSet")
    }
    assert pods.keys() == services.keys()
    for name, service in services.items():
        assert pods[name].get("command") == service.get("command")
        assert pods[name]["image"] == service.get("image") or "build" in service
        required = {key for key, value in service["environment"].items() if value}
        assert required <= {variable["name"] for variable in pods[name]["env"]}


def test_secrets_are_fresh_private_and_never_overwritten(tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (first, client) = generate_secrets(tmp_path)
    (second, _) = generate_secrets(other)
    assert len({*first.values(), *second.values()}) == 2 * len(first)
    assert min(map(len, first.values())) >= 20
    assert client["MLFLOW_TRACKING_PASSWORD"] == first["MLFLOW_AUTH_ADMIN_PASSWORD"]
    assert first["POSTGRES_PASSWORD"] not in client.values()
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in (".env", "client.env")} == {0o600}
    assert run_command(tmp_path / "make-secrets.sh").returncode == 1
    assert first["POSTGRES_PASSWORD"] in (tmp_path / ".env").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("infra/services/s3.sh data", "AWS_ACCESS_KEY_ID"),
        ("infra/services/mlflow.sh", "PGHOST"),
        ("cluster/slurm.sh train job.yaml", "usage: sbatch"),
    ],
)
def test_a_script_starts_nothing_without_its_settings(command, message):
    script, *arguments = command.split()
    process = run_command(ROOT / script, *arguments)
    assert process.returncode
    assert message in process.stderr


def test_shellcheck_passes():
    if not shutil.which("shellcheck"):
        pytest.skip("install shellcheck")
    process = run_command("shellcheck", *SCRIPTS)
    assert process.returncode == 0, process.stdout


def test_versions_agree_with_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = {
        package["name"]: package["version"]
        for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    }
    dockerfile = (ROOT / "infra/Dockerfile").read_text()
    files = [*ROOT.glob("cluster/*.yaml"), ROOT / "infra/kubernetes.yaml", ROOT / "docs/deployment.md"]
    text = dockerfile + "".join(path.read_text() for path in files)
    assert set(re.findall(r"hcl-amr-(?:dist|services):([\w.]+)", text)) == {project["version"]}
    assert {item["spec"]["rayVersion"] for item in load_manifests("RayCluster")} == {pins["ray"]}
    python_version = (ROOT / ".python-version").read_text().strip()
    assert project["requires-python"] == f"=={python_version}.*"
    assert f"FROM python:{python_version}-" in dockerfile
    [uv_requirement] = re.findall(r"pip install (\S+)", dockerfile)
    assert uv_requirement in (ROOT / "Makefile").read_text()
    assert set(re.findall(r"uv sync (\S+)", dockerfile)) == {"--locked"}


def test_lock_file_names_only_the_public_index():
    hosts = set(re.findall(r"\w+://([^/]*)", (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


def test_build_context_has_the_copied_files_and_no_secret():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    allowed = {line[1:] for line in lines if line.startswith("!")}
    copied = re.findall(r"(?m)^COPY (?:--chown\S+ )?(\w\S*)", (ROOT / "infra/Dockerfile").read_text())
    assert "*" in lines
    assert {*copied, "pyproject.toml", "README.md", "hcl_amr_dist"} <= allowed
    assert "infra" not in allowed
