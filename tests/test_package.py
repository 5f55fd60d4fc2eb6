import os
import platform
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from hcl_amr_dist.model.hardware import select_device

ROOT = Path(__file__).parents[1]


def test_wheel_contains_every_package_file(tmp_path):
    source = tmp_path / "source"
    for package in ("hcl_amr_dist", "hcl_amr_dist_models"):
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {str(path.relative_to(source)) for path in source.glob("hcl_amr_dist*/**/*.*")}
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected <= set(wheel.namelist())
        assert any(name.endswith("licenses/LICENSE") for name in wheel.namelist())
        wheel.extractall(tmp_path / "installed")
    code = "from hcl_amr_dist import config; "
    code += "print(config.__file__, config.load_config('sample:quickstart').name)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output == f"{tmp_path}/installed/hcl_amr_dist/config/__init__.py quickstart\n"


def test_version_lists_the_stack_and_the_device(run_cli):
    lines = run_cli("--version").stdout.splitlines()
    assert lines[:2] == [f"hcl-amr-dist {version('hcl-amr-dist')}", f"Python {platform.python_version()}"]
    assert lines[2:5] == [f"{name} {version(name)}" for name in ("Ray", "torch", "DeepSpeed")]
    assert lines[5].split()[:2] == ["device:", select_device().type]
