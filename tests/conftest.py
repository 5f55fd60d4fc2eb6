import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import hcl_amr_dist  # noqa: F401 (it configures OpenMP, which must precede importing torch)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):  # Tests never use a developer's own cluster or store.
    os.environ.pop(name, None)
if not Path("/dev/nvidiactl").exists():  # Triton reads this as it is imported.
    os.environ.setdefault("TRITON_INTERPRET", "1")


@pytest.fixture(scope="session")
def cases_directory():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def corpora_directory():
    if "AMR_CORPORA" not in os.environ:
        pytest.skip("set AMR_CORPORA to the directory of the public corpora")
    return Path(os.environ["AMR_CORPORA"])


@pytest.fixture(scope="session")
def tiny_bart(tmp_path_factory):
    from tests.tiny import save_tiny_bart

    return save_tiny_bart(tmp_path_factory.mktemp("tiny-bart"))


@pytest.fixture(scope="session")
def model_directory(tiny_bart, tmp_path_factory):
    """An untrained model that produces short graphs."""
    from hcl_amr_dist.model.serialization import save_model
    from tests.tiny import build_tiny_model

    model = build_tiny_model(tiny_bart)
    model.weights["structure_bias"][2] += 2  # the closing bracket
    path = tmp_path_factory.mktemp("model")
    save_model(model, path)
    return path


@pytest.fixture(scope="session")
def run_cli():
    def run_command(*arguments, **options):
        command = [Path(sys.executable).with_name("hcl-amr"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=400, **options)

    return run_command


@pytest.fixture(scope="session")
def kernel_device():
    """The GPU if there is one, and otherwise the CPU, on which Triton interprets the kernels."""
    from hcl_amr_dist.model.hardware import select_device

    pytest.importorskip("triton")
    return select_device()


@pytest.fixture
def invoke_cli(monkeypatch, capfd):
    """Run a command in this process, which is faster than `run_cli`. Return its standard output and error."""
    from hcl_amr_dist.cli import app

    def invoke_command(*arguments):
        capfd.readouterr()
        app(list(map(str, arguments)), standalone_mode=False)
        return capfd.readouterr()

    return invoke_command
