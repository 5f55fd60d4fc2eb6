"""Versioning of stored JSON records."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hcl_amr_dist.errors import UserError

type Migration = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class RecordFormat:
    """`migrations[i]` converts version `i + 1` to `i + 2`. Appending one creates a new format version."""

    migrations: tuple[Migration, ...] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def migrate_record(self, record: dict[str, Any], location: str) -> dict[str, Any]:
        """Return `record` in the current version, without its `format_version` key."""
        record = dict(record)
        stored_version = record.pop("format_version")
        if stored_version > self.version:
            raise UserError(
                f"{location} has format version {stored_version}, which needs a newer hcl-amr-dist"
            )
        for migrate in self.migrations[stored_version - 1 :]:
            record = migrate(record)
        return record
