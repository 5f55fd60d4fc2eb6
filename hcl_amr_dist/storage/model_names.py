"""The names and directories of the models that are installed with this package."""

from importlib.resources import files
from pathlib import Path

from hcl_amr_dist.errors import UserError

DEFAULT_MODEL = "builtin:en"
MODEL_CARD_FILENAME = "README.md"

_PREFIX = "builtin:"


def is_builtin_name(model: str) -> bool:
    return model.startswith(_PREFIX)


def find_builtin_directory(model: str) -> Path:
    """Return the compressed model directory of `builtin:NAME`. Its parent is a Python package."""
    try:
        package_directory = Path(str(files("hcl_amr_dist_models")))
    except ModuleNotFoundError:
        raise UserError(f"{model} needs hcl-amr-dist to be installed in this environment") from None
    directories = {
        _PREFIX + card.parent.name: card.parent for card in package_directory.glob(f"*/{MODEL_CARD_FILENAME}")
    }
    if model not in directories:
        raise UserError(f"there is no model `{model}`; the built-in models are: {', '.join(directories)}")
    return directories[model]
