"""The commands in the deployment files parse under the real command line, and their configs load."""

import re
import shlex

import pytest
import yaml
from typer.main import get_command

from hcl_amr_dist.cli import app
from hcl_amr_dist.config import load_config
from hcl_amr_dist.errors import UserError
from tests.deployment.files import ROOT, load_manifests

ENTRY_POINTS = [job["spec"]["entrypoint"] for job in load_manifests("RayJob")] + [
    f"hcl-amr {arguments}"
    for path in ("cluster/slurm.sh", "docs/deployment.md")
    for arguments in re.findall(r"sbatch --.* cluster/slurm\.sh (.*)", (ROOT / path).read_text())
]


@pytest.fixture(autouse=True)
def simulate_node_environment(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("AMR_CORPORA", "s3://amr/corpora")


def validate_command(line):
    program, name, *arguments = shlex.split(line)
    assert program == "hcl-amr"
    get_command(app).commands[name].make_context(name, list(arguments))
    if name == "tune":
        from hcl_amr_dist.sweep import load_sweep

        load_sweep(arguments[0], arguments[1:])
    elif name != "parse":
        load_config(arguments[0], arguments[1:])


@pytest.mark.parametrize("line", ENTRY_POINTS, ids=lambda line: line.split()[1])
def test_an_entry_point_is_valid(line):
    assert not set(line) & set("\n$*;&|"), "KubeRay passes it through two shells"
    validate_command(line)


def test_invalid_entry_point_is_detected():
    with pytest.raises(Exception, match="No such option"):
        validate_command("hcl-amr parse model --worker-count 2")
    with pytest.raises(UserError, match=r"cluster\.worker"):
        validate_command("hcl-amr train jobs/amr3-combined.yaml cluster.worker=2")


def load_launcher_config():
    return yaml.safe_load((ROOT / "cluster/launcher.yaml").read_text())


def test_launcher_config_matches_rays_schema():
    from jsonschema import ValidationError
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(prepare_config(load_launcher_config()))
    assert load_launcher_config()["auth_mode"] == "token"
    with pytest.raises(ValidationError, match="auth_mod"):
        validate_config(prepare_config(load_launcher_config() | {"auth_mod": "token"}))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
@pytest.mark.parametrize("node", ["head", "worker"])
def test_ray_accepts_the_launcher_options(node):
    from ray.scripts.scripts import start

    options = load_launcher_config()[f"{node}_start_ray_commands"][-1].partition("ray start ")[2]
    assert start.make_context("start", shlex.split(options)).params["head"] == (node == "head")
