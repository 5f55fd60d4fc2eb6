"""Packaging of a model directory as an MLflow pyfunc model."""

import importlib.metadata
import shutil
import tempfile
import warnings
from pathlib import Path

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from hcl_amr_dist.parse_options import ParseOptions

MODEL_SUBDIRECTORY = "artifacts/model"
"""The location of the model directory inside a pyfunc model."""

INFERENCE_REQUIREMENTS = (
    "annotated-types",
    "numpy",
    "pandas",
    "penman",
    "pyarrow",
    "pydantic",
    "python-dateutil",
    "pyyaml",
    "safetensors",
    "text2num",
    "tokenizers",
    "torch",
    "webencodings",
)
"""The distributions that serving/pyfunc.py and `Parser` import. MLflow adds itself."""

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SIGNATURE = ModelSignature(
    None,  # With an input schema, MLflow would keep only a table's first column.
    Schema(
        [
            ColSpec("string", "status"),
            ColSpec("string", "penman", required=False),
            ColSpec(Array(DataType.string), "warnings"),
        ]
    ),
    ParamSchema(
        [
            ParamSpec("beam", "long", ParseOptions.beam),
            ParamSpec("n_best", "long", 1),
            ParamSpec("column", "string", ""),
        ]
    ),
)


def save_pyfunc_model(model_directory: Path, output_directory: Path) -> None:
    """Save the weights, this package's source code and pinned requirements.

    MLflow declares the running interpreter's version, which is the version that the source code needs.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as directory:
        if model_directory.name != "model":  # The artifact takes its directory's name.
            model_directory = shutil.copytree(model_directory, Path(directory, "model"))
        # There is no input example, because MLflow would load the model twice more to validate it.
        warnings.filterwarnings("ignore", ".*An input example")
        mlflow.pyfunc.save_model(
            str(output_directory),
            python_model=str(_PACKAGE_DIRECTORY / "serving" / "pyfunc.py"),
            artifacts={"model": str(model_directory)},
            code_paths=[str(_PACKAGE_DIRECTORY)],
            signature=_SIGNATURE,
            pip_requirements=[_pin_requirement(name) for name in INFERENCE_REQUIREMENTS],
        )


def _pin_requirement(distribution_name: str) -> str:
    """Pin the installed version, without a local version label such as `+cpu`, which PyPI does not serve."""
    public_version = importlib.metadata.version(distribution_name).partition("+")[0]
    return f"{distribution_name}=={public_version}"
