"""A reference from which another process loads the same model as this one."""

from dataclasses import dataclass
from pathlib import Path

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.model_resolver import pin_model_version, resolve_model_directory
from hcl_amr_dist.model.serialization import MODEL_FILENAMES
from hcl_amr_dist.storage.model_names import is_builtin_name, is_registry_uri


@dataclass(frozen=True)
class ModelReference:
    """A built-in model, a registered version, or a directory with each file's size and modification time."""

    name: str
    file_versions: tuple[tuple[int, int], ...] | None = None

    @staticmethod
    def from_name(name: str) -> ModelReference:
        if is_builtin_name(name) or is_registry_uri(name):
            return ModelReference(pin_model_version(name))
        directory = resolve_model_directory(name).resolve()
        return ModelReference(str(directory), _read_file_versions(directory))

    def resolve_directory(self) -> Path:
        """Return the model directory. Raise `UserError` if its files have changed since `from_name`."""
        directory = resolve_model_directory(self.name)
        if self.file_versions is not None and self.file_versions != _read_file_versions(directory):
            raise UserError(
                f"the model in {directory} has changed since this parser loaded it; load it again"
            )
        return directory


def _read_file_versions(directory: Path) -> tuple[tuple[int, int], ...]:
    statuses = [(directory / name).stat() for name in MODEL_FILENAMES if (directory / name).exists()]
    return tuple((status.st_size, status.st_mtime_ns) for status in statuses)
