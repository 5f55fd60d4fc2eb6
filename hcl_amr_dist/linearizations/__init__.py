"""The ways in which models write graphs. Each module defines one `Vocabulary`, and is found automatically."""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

from hcl_amr_dist.linearizations.base import PublishedVocabulary, Vocabulary


def find_vocabulary_types() -> dict[str, type[Vocabulary]]:
    """Return the vocabulary classes of this package's modules, by the name that a model directory stores."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {
        member.linearization: member
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Vocabulary) and not inspect.isabstract(member)
    }


def find_published_formats() -> list[type[PublishedVocabulary]]:
    return [member for member in find_vocabulary_types().values() if issubclass(member, PublishedVocabulary)]


def detect_published_format(directory: Path) -> type[PublishedVocabulary] | None:
    """Return the format of the checkpoint in `directory`, or None if it has no published parser."""
    return next((member for member in find_published_formats() if member.is_checkpoint(directory)), None)
