"""The environment that a registered model declares."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
import yaml

from hcl_amr_dist.tracking.pyfunc_export import save_pyfunc_model

# Prints the top-level modules that this package imports, lazily or not, to load a model and to parse.
IMPORT_TRACER = """
import builtins, sys

original_import = builtins.__import__

def trace_import(name, globals=None, locals=None, fromlist=(), level=0):
    if (globals or {}).get("__name__", "").startswith("hcl_amr_dist") and level == 0:
        print(name.partition(".")[0])
    return original_import(name, globals, locals, fromlist, level)

builtins.__import__ = trace_import
from hcl_amr_dist import Parser

assert Parser.load(sys.argv[1]).parse("The boy wants to go.").penman
"""


@pytest.fixture(scope="module")
def pyfunc_directory(model_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    save_pyfunc_model(shutil.copytree(model_directory, directory / "model"), directory / "pyfunc")
    return directory / "pyfunc"


def test_model_declares_python_3_14(pyfunc_directory):
    python_environment = yaml.safe_load((pyfunc_directory / "python_env.yaml").read_text())
    assert python_environment["python"].startswith("3.14.")
    assert "python=3.14." in (pyfunc_directory / "conda.yaml").read_text()


def test_requirements_cover_parser_imports(pyfunc_directory, model_directory):
    output = subprocess.check_output([sys.executable, "-c", IMPORT_TRACER, model_directory], text=True)
    module_names = set(output.split()) - sys.stdlib_module_names - {"hcl_amr_dist"}
    distributions_by_module = packages_distributions()
    imported = {distributions_by_module[name][0].lower().replace("_", "-") for name in module_names}
    requirements = (pyfunc_directory / "requirements.txt").read_text()
    pinned = set(re.findall(r"^([\w-]+)==", requirements, re.MULTILINE))
    assert "torch" in imported
    assert imported | {"mlflow", "pandas"} <= pinned
