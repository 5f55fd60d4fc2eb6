"""The names of built-in and registered models."""

import re
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote, unquote

from hcl_amr_dist.errors import UserError

DEFAULT_MODEL = "builtin:en"
MODEL_CARD_FILENAME = "README.md"

_BUILTIN_PREFIX = "builtin:"
_REGISTRY_URI = re.compile(r"models:/([^/@]+)(?:@([\w-]+)|/(\d+))/?(?:\?store=(.+))?")


@dataclass(frozen=True)
class RegistryUri:
    """`models:/NAME@ALIAS` or `models:/NAME/VERSION`.

    `store` is an SQLite file that replaces the default store.
    """

    name: str
    alias: str | None = None
    version: str | None = None
    store: str | None = None

    @staticmethod
    def parse(text: str) -> RegistryUri:
        """Return the parts of `text`, or raise `UserError`.

        >>> RegistryUri.parse("models:/mine@champion?store=/my%20runs/mlflow.db")
        RegistryUri(name='mine', alias='champion', version=None, store='/my runs/mlflow.db')
        """
        match = _REGISTRY_URI.fullmatch(text)
        if not match:
            raise UserError(f"`{text}` is not of the form models:/NAME@ALIAS or models:/NAME/VERSION")
        return RegistryUri(match[1], match[2], match[3], match[4] and unquote(match[4]))

    def remove_store(self) -> RegistryUri:
        return replace(self, store=None)

    def __str__(self) -> str:
        selector = f"@{self.alias}" if self.alias else f"/{self.version}"
        return f"models:/{self.name}{selector}" + (f"?store={quote(self.store)}" if self.store else "")


def is_registry_uri(model: str) -> bool:
    return model.startswith("models:")


def is_alias(model: str) -> bool:
    """Return whether `model` refers to a registered model by an alias, which may be reassigned."""
    return is_registry_uri(model) and RegistryUri.parse(model).alias is not None


def is_builtin_name(model: str) -> bool:
    return model.startswith(_BUILTIN_PREFIX)


def find_builtin_directory(model: str) -> Path:
    """Return the compressed model directory of `builtin:NAME`. Its parent is a Python package."""
    try:
        package_directory = Path(str(files("hcl_amr_dist_models")))
    except ModuleNotFoundError:
        raise UserError(f"{model} needs hcl-amr-dist to be installed in this environment") from None
    directories = {
        _BUILTIN_PREFIX + card.parent.name: card.parent
        for card in package_directory.glob(f"*/{MODEL_CARD_FILENAME}")
    }
    if model not in directories:
        raise UserError(f"there is no model `{model}`; the built-in models are: {', '.join(directories)}")
    return directories[model]
