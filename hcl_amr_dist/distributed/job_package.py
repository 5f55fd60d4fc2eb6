"""A submitted job's working directory: this package, the config, and the local files that it names."""

import logging
import os
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.files import STDIN, find_files, is_stream, resolve_sample_path
from hcl_amr_dist.storage.model_names import find_builtin_directory, is_builtin_name
from hcl_amr_dist.storage.paths import is_uri

logger = logging.getLogger(__name__)

CONFIG_FILENAME = "config.yaml"
INPUT_DIRECTORY = "inputs"
MAX_BYTES = 95 << 20  # Ray's dashboard accepts 100 MiB, including this package.

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


class JobPackage:
    """A local file is copied to `INPUT_DIRECTORY` under its absolute path, by which the job refers to it."""

    def __init__(self, directory: Path, upload_files: bool) -> None:
        self.directory = directory
        self._upload_files = upload_files
        self._total_bytes = 0
        self.python_packages: set[str] = set()  # Ray uploads each of these directories once per cluster.
        shutil.copytree(
            _PACKAGE_DIRECTORY,
            directory / _PACKAGE_DIRECTORY.name,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        # The job reports this package's version, whichever version the nodes have installed.
        metadata_directory = directory / f"{_PACKAGE_DIRECTORY.name}-{version('hcl-amr-dist')}.dist-info"
        (metadata_directory).mkdir()
        (metadata_directory / "METADATA").write_text(
            f"Name: hcl-amr-dist\nVersion: {version('hcl-amr-dist')}\n"
        )

    def add_config(self, settings: dict[str, Any]) -> None:
        text = yaml.safe_dump(self._rewrite_paths(settings, ""), sort_keys=False, allow_unicode=True)
        (self.directory / CONFIG_FILENAME).write_text(text, encoding="utf-8")

    def add_model(self, model: str) -> str:
        """Return the model's name in the job. Only a local directory is copied."""
        if is_builtin_name(model):
            package_directory = find_builtin_directory(model).parent
            self.python_packages.update([str(package_directory)] if self._upload_files else [])
            return model
        is_directory = Path(model).expanduser().is_dir() or model.startswith((".", "/", "~"))
        return self.add_source(model) if is_directory else model

    def add_source(self, source: str) -> str:
        """Add a file, a directory or a glob, and return its name in the job."""
        if redact_credentials(source) != source:
            raise UserError(
                f"{source} contains credentials; put them in the environment of the cluster's nodes"
            )
        if is_uri(source) or resolve_sample_path(source) != source or "${" in source:
            return source
        if source == STDIN or is_stream(source):
            raise UserError("a submitted job cannot read standard input or a pipe; name its input files")
        absolute_path = os.path.abspath(Path(source).expanduser())  # noqa: PTH100 (links keep their own names)
        if not self._upload_files:
            return absolute_path
        try:
            files = find_files(source)
        except UserError as error:
            raise UserError(f"{error}. If it is on the cluster's disk, add --no-ship") from None
        for file in map(Path, files):
            copy = self.directory / f"{INPUT_DIRECTORY}{os.path.abspath(file)}"  # noqa: PTH100
            if not copy.exists():
                self._add_to_total_size(source, file.stat().st_size)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        logger.info(f"Uploading {source}")
        return absolute_path

    def _add_to_total_size(self, source: str, size: int) -> None:
        self._total_bytes += size
        if self._total_bytes > MAX_BYTES:
            raise UserError(
                f"with {source}, the job's files are over {MAX_BYTES >> 20} MiB. Name it by a URI or "
                "as a registered model, or add --no-ship if the nodes have the same paths"
            )

    def _rewrite_paths(self, value: Any, key: str) -> Any:
        """Return the settings with each corpus and model under its name in the job."""
        if isinstance(value, list):
            return [self._rewrite_paths(item, key) for item in value]
        if isinstance(value, dict) and key.endswith((".data.train", ".data.silver")):
            return {self.add_source(source): weight for source, weight in value.items()}
        if isinstance(value, dict):
            return {name: self._rewrite_paths(item, f"{key}.{name}") for name, item in value.items()}
        if value and key.endswith((".model.pretrained", ".distillation.teachers")):
            return self.add_model(value)
        is_corpus = (
            key.endswith((".data.train", ".data.silver", ".data.dev", ".data.test", ".distillation.text"))
            or ".data.test." in key
        )
        return self.add_source(value) if value and is_corpus else value
