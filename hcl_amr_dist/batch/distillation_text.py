"""The unlabelled text that a run's teachers parse. This module imports neither torch nor Ray."""

from collections.abc import Sequence

from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.storage.files import find_files
from hcl_amr_dist.storage.reading import ReaderOptions


def open_distillation_text(config: Config, sources: Sequence[str]) -> InputFiles:
    """Return the sentences of `sources`, as `distillation.text` is read."""
    data = config.data
    return InputFiles(
        find_files(sources),
        column=config.distillation.column,
        split=True,
        options=ReaderOptions(data.encoding, data.sentence_key, on_error=data.on_error),
        column_option="distillation.column",
    )


def validate_distillation_text(config: Config, sources: Sequence[str]) -> None:
    """Raise if one of `sources` is missing, or if the first sentence of one of its files is unreadable."""
    for path in find_files(sources):
        next(iter(open_distillation_text(config, [path])), None)
