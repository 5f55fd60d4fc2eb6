"""Package exports that are imported on first use, so that scoring and `--help` start without torch."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def build_module_getattr(package: str, module_by_export: dict[str, str]) -> Callable[[str], Any]:
    """Return the `__getattr__` of `package`. Module names are relative to it."""

    def get_export(name: str) -> Any:
        if name not in module_by_export:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_by_export[name]}"), name)

    return get_export
